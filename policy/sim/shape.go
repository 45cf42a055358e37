package sim

import (
	"encoding/binary"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/draingate/draingate/policy/cluster"
)

// shape is a pod's spec made ready for scheduling. The pods of one template share it.
type shape struct {
	spec     *cluster.PodSpec
	priority int32
	// nodeName is that of the template.
	nodeName string
	*demand
	load  [2]int64
	ports []cluster.Port
	// portTaken are nodes known to have one of the ports in use.
	portTaken            refusals
	requiredAntiAffinity []antiAffinity
	broadAntiAffinity    []*podSelector

	// The rest matters only to a pod that is being scheduled, so it is unset for those that stay on their node.

	// selected are the nodes that the node selector and affinity allow, or nil for all. Of those, the pod tolerates the eligible.
	selected, eligible              *nodeSet
	toleratesCordon                 bool
	preferredNodeAffinity           []nodePreference
	requiredAffinity                []*counter
	preferredAffinity               []preference
	requiredSpread, preferredSpread []*spread
}

// endedShape is that of every pod that will never run again. Nothing changes it.
var endedShape = &shape{spec: &cluster.PodSpec{}, demand: &demand{}}

// demand is a set of requests. The shapes that ask for the same share one.
type demand struct {
	requests []amount
	// full are nodes known to have too little left.
	full refusals
}

// amount is a request for the resource at an index of scheduler.resources.
type amount struct {
	resource int
	value    int64
}

// The resources that every scheduler knows, in the order of their indexes.
const cpu, memory, podCount = 0, 1, 2

// Scoring counts a container that requests nothing as requesting these.
var defaultLoad = [2]int64{100, 200 << 20}

// shapePods gives each pod its shape and that of its replacement.
func (w *World) shapePods() {
	templates := map[*workload]*shape{}
	last := map[*workload]*Pod{}
	for _, p := range w.Pods {
		l := p.owner
		if p.ended() {
			p.shape, p.next = endedShape, endedShape
			continue
		}
		if sibling := last[l]; sibling != nil && alike(sibling, p) {
			p.shape = sibling.shape
		} else {
			p.shape, last[l] = w.newShape(p, &p.Spec), p
		}
		// A running pod shows what admission adds to its template, so it is the better guide unless that has changed.
		p.next = p.shape
		if l.retries != 0 && l.source != nil && (l.updates(p) || !l.stateful && !l.deployment && l.custom.Kind == "") {
			p.next = memo(templates, l, func() *shape { return w.newShape(p, &l.source.Spec.Template.Spec) })
		}
		p.next = w.updatedShape(p, templates)
	}
	if len(w.scheduler.broadTerms) > 0 {
		w.assignTenants()
	}
}

// alike reports whether two pods of one controller came from the same template and were not resized.
func alike(a, b *Pod) bool {
	sameRequests := func(x, y cluster.Container) bool {
		return maps.EqualFunc(x.Resources.Requests, y.Resources.Requests, resource.Quantity.Equal)
	}
	return (a.owner.source != nil || a.stays && a.state == bound && b.state == bound) &&
		a.Labels[revisionLabel] == b.Labels[revisionLabel] &&
		slices.EqualFunc(a.Spec.Containers, b.Spec.Containers, sameRequests) &&
		slices.EqualFunc(a.Spec.InitContainers, b.Spec.InitContainers, sameRequests)
}

func (w *World) newShape(p *Pod, spec *cluster.PodSpec) *shape {
	s := &shape{spec: spec, priority: p.Spec.Priority}
	if source := p.owner.source; source != nil && source.Spec.Template != nil {
		s.nodeName = source.Spec.Template.Spec.NodeName
	}
	w.addRequests(s)
	for _, c := range spec.Containers {
		s.ports = append(s.ports, c.Ports...)
	}
	for _, c := range spec.InitContainers {
		if c.RestartPolicy != nil { // a sidecar
			s.ports = append(s.ports, c.Ports...)
		}
	}
	if spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		for _, t := range spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			w.addAntiAffinity(p, s, t)
		}
	}
	if !p.stays || p.state != bound {
		w.addPlacement(p, s)
	}
	return s
}

func (w *World) addRequests(s *shape) {
	scheduler := &w.scheduler
	list := resourcehelper.PodRequests(apiPod(&scheduler.pod, s.spec), resourcehelper.PodResourcesOptions{Reuse: scheduler.requests})
	requests := append(make([]amount, 0, 8), amount{podCount, 1})
	for _, name := range slices.Sorted(maps.Keys(list)) {
		request := amount{scheduler.resource(name), valueOf(name, list[name])}
		if request.value > 0 {
			requests = append(requests, request)
		}
		if request.resource <= memory {
			s.load[request.resource] = request.value
		}
	}
	key := make([]byte, 0, 64)
	for _, request := range requests {
		key = binary.AppendVarint(binary.AppendVarint(key, int64(request.resource)), request.value)
	}
	s.demand = memo(scheduler.demands, string(key), func() *demand { return &demand{requests: slices.Clone(requests)} })
	for _, c := range s.spec.Containers {
		for i, load := range defaultLoad {
			if _, asks := c.Resources.Requests[w.scheduler.resources[i]]; !asks {
				s.load[i] += load
			}
		}
	}
}

// addPlacement works out where the pod may go, and where it would like to.
func (w *World) addPlacement(p *Pod, s *shape) {
	spec := s.spec
	w.skipOtherScheduling(spec)
	if len(spec.NodeSelector) > 0 {
		s.selected = w.nodesMatching(selectorOfLabels(spec.NodeSelector))
	}
	if spec.Affinity != nil {
		if nodes := spec.Affinity.NodeAffinity; nodes != nil {
			if required := nodes.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
				s.selected = w.intersect(s.selected, w.nodesMatching(required))
			}
			for _, t := range nodes.PreferredDuringSchedulingIgnoredDuringExecution {
				preferred := w.nodesMatching(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{t.Preference}})
				s.preferredNodeAffinity = append(s.preferredNodeAffinity, nodePreference{preferred, float64(t.Weight)})
			}
		}
		w.addAffinity(p, s, spec.Affinity)
	}
	s.eligible, s.toleratesCordon = w.intersect(s.selected, w.nodesTolerated(spec.Tolerations)), tolerates(spec.Tolerations, &cordonTaint)
	w.addSpread(p, s)
}

// apiPod fills in the part of a pod that component-helpers needs to add up its resources. One is large, so it may be used again.
func apiPod(pod *corev1.Pod, spec *cluster.PodSpec) *corev1.Pod {
	convert := func(into []corev1.Container, containers []cluster.Container) []corev1.Container {
		for i := range containers {
			c := &containers[i]
			into = append(into, corev1.Container{Resources: withDefaultRequests(c.Resources), RestartPolicy: c.RestartPolicy})
		}
		return into
	}
	api := &pod.Spec
	api.InitContainers, api.Containers = convert(api.InitContainers[:0], spec.InitContainers), convert(api.Containers[:0], spec.Containers)
	api.Overhead, api.Resources = spec.Overhead, spec.Resources
	return pod
}

// withDefaultRequests requests each limit that has no request, as the API server does for a pod made from a template.
func withDefaultRequests(r corev1.ResourceRequirements) corev1.ResourceRequirements {
	for name := range r.Limits {
		if _, requested := r.Requests[name]; !requested {
			requests := maps.Clone(r.Limits)
			maps.Copy(requests, r.Requests)
			r.Requests = requests
		}
	}
	return r
}

// valueOf counts CPU in thousandths and everything else in whole units, as the scheduler does.
func valueOf(name corev1.ResourceName, q resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return q.MilliValue()
	}
	return q.Value()
}

func (n *Node) hold(s *shape, sign int64) {
	for _, request := range s.requests {
		n.requested[request.resource] += sign * request.value
	}
	n.load[cpu] += sign * s.load[cpu]
	n.load[memory] += sign * s.load[memory]
}
