package sim

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// shape is a pod's spec made ready for scheduling. The pods of one template share it.
type shape struct {
	spec     *cluster.PodSpec
	priority int32
	requests []amount
	load     [2]int64
	ports    []cluster.Port
	// avoid is required anti-affinity, which other pods must respect too.
	avoid []*term
	// The rest is worked out when a pod of this shape is first scheduled.
	prepared bool
	// selected are the node sets that the node selector and affinity confine it to.
	selected []*nodeSet
	liking   *nodeaffinity.PreferredSchedulingTerms
	// follow is required affinity; lean is preferred affinity and, with negative weights, anti-affinity.
	follow, lean       []*term
	spread, softSpread []*spread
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
		if sibling := last[p.owner]; sibling != nil && alike(sibling, p) {
			p.shape = sibling.shape
		} else {
			p.shape, last[p.owner] = w.newShape(p, &p.Spec), p
		}
		// A running pod shows what admission adds to its template, so it is the better guide unless that has changed.
		p.next = p.shape
		if l := p.owner; l.replacements != 0 && l.source != nil && (l.updates(p) || !l.stateful && !l.deployment && l.custom.Kind == "") {
			p.next = memo(templates, l, func() *shape { return w.newShape(p, &l.source.Spec.Template.Spec) })
		}
		for _, t := range p.shape.avoid {
			t.holders = append(t.holders, p)
		}
		for _, t := range p.next.avoid {
			if !slices.Contains(p.shape.avoid, t) {
				t.holders = append(t.holders, p)
			}
		}
	}
}

// alike reports whether two pods of one controller came from the same template and were not resized.
func alike(a, b *Pod) bool {
	sameRequests := func(x, y cluster.Container) bool {
		return maps.EqualFunc(x.Resources.Requests, y.Resources.Requests, resource.Quantity.Equal)
	}
	return (a.owner.source != nil || a.Stays()) && a.Labels[revisionLabel] == b.Labels[revisionLabel] &&
		slices.EqualFunc(a.Spec.Containers, b.Spec.Containers, sameRequests) &&
		slices.EqualFunc(a.Spec.InitContainers, b.Spec.InitContainers, sameRequests)
}

func (w *World) newShape(p *Pod, spec *cluster.PodSpec) *shape {
	s := &shape{spec: spec, priority: p.Spec.Priority, requests: []amount{{podCount, 1}}}
	requests := resourcehelper.PodRequests(apiPod(spec), resourcehelper.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		request := amount{w.scheduler.resource(name), valueOf(name, requests[name])}
		if request.value > 0 {
			s.requests = append(s.requests, request)
		}
		if request.resource <= memory {
			s.load[request.resource] = request.value
		}
	}
	for _, c := range spec.Containers {
		s.ports = append(s.ports, c.Ports...)
		for i, load := range defaultLoad {
			if _, asks := c.Resources.Requests[w.scheduler.resources[i]]; !asks {
				s.load[i] += load
			}
		}
	}
	for _, c := range spec.InitContainers {
		if c.RestartPolicy != nil { // a sidecar
			s.ports = append(s.ports, c.Ports...)
		}
	}
	if spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		for _, t := range spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			s.avoid = append(s.avoid, w.repellent(p, t))
		}
	}
	return s
}

// prepare works out the parts of a shape that only matter to the pod being scheduled.
func (w *World) prepare(p *Pod) {
	s, spec := p.shape, p.shape.spec
	if s.prepared {
		return
	}
	s.prepared = true
	if name := spec.SchedulerName; name != "" && name != corev1.DefaultSchedulerName {
		w.Skip(policy.Say("what the scheduler %s does differently from kube-scheduler", policy.Name(name)))
	}
	if len(spec.ResourceClaims) > 0 {
		w.Skip("devices that pods claim through dynamic resource allocation")
	}
	if len(spec.NodeSelector) > 0 {
		s.selected = append(s.selected, w.nodesMatching(selectorOfLabels(spec.NodeSelector)))
	}
	if spec.Affinity != nil {
		if nodes := spec.Affinity.NodeAffinity; nodes != nil {
			if required := nodes.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
				s.selected = append(s.selected, w.nodesMatching(required))
			}
			s.liking, _ = nodeaffinity.NewPreferredSchedulingTerms(nodes.PreferredDuringSchedulingIgnoredDuringExecution) // nil if invalid
		}
		w.prepareAffinity(p, spec.Affinity)
	}
	w.prepareSpread(p)
}

// apiPod is the part of a pod that component-helpers needs to add up its resources.
func apiPod(spec *cluster.PodSpec) *corev1.Pod {
	convert := func(containers []cluster.Container) []corev1.Container {
		converted := make([]corev1.Container, len(containers))
		for i, c := range containers {
			converted[i] = corev1.Container{Resources: withDefaultRequests(c.Resources), RestartPolicy: c.RestartPolicy}
		}
		return converted
	}
	return &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: convert(spec.InitContainers), Containers: convert(spec.Containers),
		Overhead: spec.Overhead, Resources: spec.Resources,
	}}
}

// withDefaultRequests requests each limit that has no request, as the API server does for a pod made from a template.
func withDefaultRequests(r corev1.ResourceRequirements) corev1.ResourceRequirements {
	if len(r.Limits) > 0 {
		requests := maps.Clone(r.Limits)
		maps.Copy(requests, r.Requests)
		r.Requests = requests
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
