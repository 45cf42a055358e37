package sim

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/draingate/draingate/policy/cluster"
)

// Like kube-scheduler, this one scores only a sample of a large cluster, which keeps
// its cost linear. A pod fits nowhere only after every node has been tried.
const (
	wholeCluster = 24 // up to this many candidates are all scored
	sampleSize   = 6
)

// scheduler is what placing pods needs beyond the nodes and pods themselves.
type scheduler struct {
	resources  []corev1.ResourceName
	namespaces map[string]*cluster.Bare
	nodeSets   map[string]*nodeSet
	topologies map[string]*topology
	repellents map[string]*term
	// domains and openDomains cache how many domains each kind of spread has, ignoring and honouring taints.
	domains, openDomains map[string]int
	// cordons and deletions count the changes that empty those caches.
	cordons, deletions int
	lowestPriority     int32

	// freed lists, in order, each node that has lost a pod or been uncordoned.
	freed []*Node
	// emptiest is the node that last came back, which a sample would otherwise miss.
	emptiest *Node
	cursor   int

	probe        probe
	feasible     []*Node
	tallies      []*tally
	talliesInUse int
}

// attempt remembers a failure to schedule, so that only what has changed since is tried again.
type attempt struct {
	made         bool
	freed, moves int
}

func (w *World) startScheduler() {
	w.scheduler = scheduler{
		resources:  []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods},
		namespaces: cluster.Namespaces.ByRef(w.Snapshot), lowestPriority: math.MaxInt32,
		nodeSets: map[string]*nodeSet{}, topologies: map[string]*topology{}, repellents: map[string]*term{},
		domains: map[string]int{}, openDomains: map[string]int{},
	}
	w.shapePods()
	w.confineByVolumes()
	for _, n := range w.Nodes {
		n.requested = make([]int64, len(w.scheduler.resources))
		for _, name := range w.scheduler.resources {
			n.capacity = append(n.capacity, valueOf(name, n.Status.Allocatable[name]))
		}
	}
	for _, p := range w.Pods {
		w.scheduler.lowestPriority = min(w.scheduler.lowestPriority, p.shape.priority)
		if p.On != nil {
			p.On.Pods = append(p.On.Pods, p)
		}
	}
}

func (s *scheduler) resource(name corev1.ResourceName) int {
	if !slices.Contains(s.resources, name) {
		s.resources = append(s.resources, name)
	}
	return slices.Index(s.resources, name)
}

func (s *scheduler) namespaceLabels(name string) map[string]string {
	if namespace := s.namespaces[name]; namespace != nil {
		return namespace.Labels
	}
	return map[string]string{corev1.LabelMetadataName: name}
}

// trustSchedulerOnPendingPods keeps a pod Pending when the real scheduler has refused it and this one would not.
func (w *World) trustSchedulerOnPendingPods() {
	for _, p := range w.waiting {
		if p.state != pending {
			continue
		}
		if refused := p.Status.Conditions.Get(string(corev1.PodScheduled)); refused.Status == "False" || !w.Recent(p.Created) {
			p.barred = len(p.Spec.SchedulingGates) > 0 || len(w.feasibleNodes(p)) > 0
			p.health = p.nextHealth
		}
	}
}

// createAndSchedule gives every waiting pod one chance, and reports whether any took it.
func (w *World) createAndSchedule() (changed bool) {
	queue := w.waiting
	w.waiting = nil
	shuffle(w.luck, queue)
	slices.SortStableFunc(queue, func(a, b *Pod) int { return cmp.Compare(w.precedence(b), w.precedence(a)) })
	for _, p := range queue {
		if p.uncreated() {
			next := refused
			if p.owner.predecessor(p) == nil && w.refusal(p) == nil {
				next = pending
			}
			changed = changed || p.state != next
			p.change(func() { p.state = next })
		}
		if p.state == pending && w.schedule(p) {
			changed = true
			continue
		}
		if p.state != gone {
			w.waiting = append(w.waiting, p)
		}
	}
	return changed
}

// precedence is a pod's place in the queue. One that has been refused is backing off, and a lesser
// pod may be tried before it. That lasts only if it cannot preempt the lesser pod afterwards.
func (w *World) precedence(p *Pod) int32 {
	if w.luck.erratic && p.tried.made && p.Spec.PreemptionPolicy == corev1.PreemptNever {
		return w.scheduler.lowestPriority
	}
	return p.shape.priority
}

func (w *World) schedule(p *Pod) bool {
	n := w.place(p)
	if n != nil {
		p.put(n, bound)
	}
	return n != nil
}

// place finds the pod a node, preempting others if it must, or returns nil.
func (w *World) place(p *Pod) *Node {
	if p.Home != nil {
		if p.Home.Open() {
			return p.Home
		}
		return nil
	}
	if name := p.fixedNode(); name != "" { // no scheduler is asked, so a cordon does not count
		if n := w.nodes[name]; n != nil && n.ready && !n.Deleted && shortage(p.shape, n).value == 0 {
			return n
		}
		return nil
	}
	if p.barred || p.tried.made && p.tried == w.attempt(p) {
		return nil
	}
	if feasible := w.feasibleNodes(p); len(feasible) > 0 {
		return w.best(p, feasible)
	}
	if n := w.preempt(p); n != nil {
		return n
	}
	p.tried = w.attempt(p)
	return nil
}

func (w *World) attempt(p *Pod) attempt {
	return attempt{true, len(w.scheduler.freed), w.movesAround(p)}
}

// fixedNode is the nodeName in the pod's template.
func (p *Pod) fixedNode() string {
	if source := p.owner.source; source != nil && source.Spec.Template != nil {
		return source.Spec.Template.Spec.NodeName
	}
	return ""
}

// candidates is the shortest list known to hold every node that could take the pod.
func (w *World) candidates(p *Pod) []*Node {
	w.prepare(p)
	nodes := w.Nodes
	for _, sets := range [][]*nodeSet{p.shape.selected, p.reach} {
		for _, set := range sets {
			if len(set.nodes) < len(nodes) {
				nodes = set.nodes
			}
		}
	}
	if p.tried.made && p.tried.moves == w.movesAround(p) && len(w.scheduler.freed)-p.tried.freed < len(nodes) {
		return slices.Compact(slices.Clone(w.scheduler.freed[p.tried.freed:]))
	}
	return nodes
}

// movesAround changes whenever something happens, on any node, that the pod's affinity or spread can see.
func (w *World) movesAround(p *Pod) (moves int) {
	add := func(pods []*Pod) {
		for _, other := range pods {
			if other != p {
				moves += other.moves
			}
		}
	}
	for _, t := range p.shape.avoid {
		add(t.pods)
	}
	for _, t := range p.shape.follow {
		add(t.pods)
	}
	for _, t := range p.repelledBy {
		add(t.holders)
	}
	for _, sp := range p.shape.spread {
		add(sp.pods)
		if moves += w.scheduler.deletions; sp.honorTaints {
			moves += w.scheduler.cordons
		}
	}
	return moves
}

// feasibleNodes returns nodes that fit: all of them in a small cluster, some in a large one.
func (w *World) feasibleNodes(p *Pod) []*Node {
	s, nodes := &w.scheduler, w.candidates(p)
	if len(nodes) == 0 {
		return nil
	}
	probe, sampling := w.probe(p), len(nodes) > wholeCluster
	s.feasible = s.feasible[:0]
	if sampling && s.emptiest != nil && probe.test(s.emptiest) == fits {
		s.feasible = append(s.feasible, s.emptiest)
	}
	for tried := 0; tried < len(nodes); tried++ {
		if sampling && (len(s.feasible) == sampleSize || len(s.feasible) > 0 && tried >= wholeCluster) {
			break
		}
		s.cursor = (s.cursor + 1) % len(nodes)
		if n := nodes[s.cursor]; probe.test(n) == fits && !slices.Contains(s.feasible, n) {
			s.feasible = append(s.feasible, n)
		}
	}
	if !sampling {
		s.cursor = w.luck.IntN(len(w.Nodes)) // a short list must not pull the next sample back to the first nodes
	}
	return s.feasible
}

// Move runs a copy of a pod on another node before the pod itself goes, as a live migration does.
// It reports false, and changes nothing, when no node has room.
func (w *World) Move(p *Pod) bool {
	p.tried = attempt{}
	feasible := slices.DeleteFunc(w.feasibleNodes(p), func(n *Node) bool { return n == p.On })
	if len(feasible) == 0 {
		return false
	}
	w.scheduler.freed = append(w.scheduler.freed, p.On)
	p.put(w.best(p, feasible), bound)
	p.listed = false
	return true
}
