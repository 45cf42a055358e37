package deploylog

import (
	"cmp"
	"slices"
	"time"

	"github.com/draingate/draingate/policy/history"
)

// drainFault is the last error of a drain, or nil.
func (r *roll) drainFault() *fault {
	for _, f := range slices.Backward(r.faults) {
		if f.rank == failedDrain {
			return f
		}
	}
	return nil
}

func (r *roll) readDrainError(l *line, s *said, matches []match) {
	var refused, stopping []string
	var timeout string
	for i := range matches {
		m := &matches[i]
		timeout = cmp.Or(timeout, m.timeout)
		if m.means != neverEvicted && m.means != neverStopped && m.means != evictionFails {
			continue
		}
		for _, pod := range m.named() {
			if m.means == neverStopped {
				stopping = append(stopping, r.pods.ref(pod))
			} else {
				refused = append(refused, r.pods.ref(pod))
			}
		}
	}
	names := len(refused)+len(stopping) > 0

	// kubectl spreads one failure over several lines, and only some name the node.
	node := s.node
	if node != "" && node == r.address {
		node = r.busyNode()
	}
	f := r.drainFault()
	if f == nil || f.retried || !f.concerns(node) || s.has(drainWaits) || s.has(drainFails) && names && !f.unnamed {
		still := r.pods.refs(r.pods.stillRefused(l.at.time()))
		r.pods.settle()
		node = cmp.Or(node, r.busyNode())
		if !s.has(drainWaits) && (s.has(drainFails) || !s.has(fromTalos)) {
			r.end(l, node, false)
		}
		f = r.add(l, l.text, fault{rank: failedDrain, Diagnosis: history.Diagnosis{Node: node, Pods: still}, unnamed: true})
		f.waiting = s.has(drainWaits)
	} else if f.Node == "" && node != "" {
		f.Node = keep(node)
		r.end(l, node, false)
	}
	if names && f.unnamed {
		f.Pods, f.Stopping, f.unnamed = nil, nil, false
		f.text = append(f.text[:0], l.text...)
	}
	f.Pods, f.Stopping = including(including(f.Pods, refused...), stopping...), including(f.Stopping, stopping...)
	if limit, err := time.ParseDuration(timeout); err == nil && f.TimeoutSeconds == 0 {
		f.TimeoutSeconds = int64(limit / time.Second)
	}
	if s.problem != nil && s.problem.problem == history.WebhookDown {
		f.Problem = history.WebhookDown
	}
	f.budget = f.budget || s.has(budgetRefuses)
	f.lostContact = f.lostContact || s.has(losesContact)
	f.interrupted = f.interrupted || s.has(interrupted)
}

// readPending reads kubectl's list of the pods that a drain has left, where its error names none.
// Those that were never refused had been evicted.
func (r *roll) readPending(name string) {
	f, pod := r.drainFault(), r.pods.find(podName{name: name})
	if f != nil && f.unnamed && pod != nil {
		if ref := r.pods.ref(pod.podName); !slices.Contains(f.Pods, ref) {
			f.Pods, f.Stopping = including(f.Pods, ref), including(f.Stopping, ref)
		}
	}
}
