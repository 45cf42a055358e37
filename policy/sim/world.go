// Package sim plays a roll on a snapshot: it cordons each node, evicts its pods
// as the eviction API would, lets controllers and operators act, schedules the
// replacements, and says what holds any pod that is left.
package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// World is one playout of a roll. Operators read it and act through its methods.
type World struct {
	policy.Inputs
	Nodes   []*Node
	Pods    []*Pod
	Budgets []*Budget
	// Draining are the nodes whose turn it is.
	Draining []*Node
	// Clock is the time since the roll began. Operators add what they make it wait.
	Clock time.Duration

	roller      policy.Behaviour
	luck        luck
	nodes       map[string]*Node
	index       podIndex
	scheduler   scheduler
	webhooks    []*webhook
	controllers []Controller
	// priorityClasses is nil when the snapshot does not list them.
	priorityClasses map[string]*cluster.Bare
	// waiting are the pods that have yet to be created or scheduled.
	waiting []*Pod
	// final has the cause of each budget that has stalled a node, which is costly to work out again.
	final       map[*Budget]*Cause
	autoscalers func() []*Pod
	result      Result
}

// Node is a node as the roll changes it.
type Node struct {
	*cluster.Node
	Cordoned, Deleted bool
	Pods              []*Pod

	index int
	// api is the node as component-helpers wants it.
	api *corev1.Node
	// taints leaves out the cordon's, which comes and goes.
	taints    []corev1.Taint
	ready     bool
	capacity  []int64
	requested []int64
	// load is CPU and memory as scoring counts them, with defaults for pods that ask for none.
	load [2]int64
	turn *Turn
}

// luck is how one playout settles what a real roll leaves to chance.
type luck struct {
	*rand.Rand
	// interleave schedules a replacement before the next eviction is tried.
	interleave bool
	// hurry starts a drain before waiting pods have noticed the last uncordon.
	hurry bool
	// erratic has the scheduler stray a little from its best choice.
	erratic bool
	// pessimist assumes that a pod's failure follows its replacement.
	pessimist bool
}

// luckOf gives playout 0 the likeliest course, and later ones every mix of the others.
func luckOf(playout int) luck {
	l := luck{Rand: rand.New(rand.NewPCG(uint64(playout), 0))}
	if playout > 0 {
		l.pessimist, l.interleave, l.hurry = playout%2 == 1, l.IntN(2) == 0, l.IntN(3) == 0
		l.erratic = playout%3 == 2
	}
	return l
}

func shuffle[T any](l luck, items []T) {
	l.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}

func newWorld(in policy.Inputs, operators []Operator, l luck) *World {
	s := in.Snapshot
	w := &World{Inputs: in, roller: in.Plan.Behaviour(), luck: l, nodes: map[string]*Node{}, final: map[*Budget]*Cause{}}
	w.autoscalers = sync.OnceValue(w.findAutoscalers)
	if s.Read(cluster.PriorityClasses.Kind) {
		w.priorityClasses = cluster.PriorityClasses.ByRef(s)
	}
	w.addNodes()
	w.addPods()
	w.startScheduler()
	w.addBudgets()
	w.addQuotas()
	w.addWebhooks()
	for _, p := range w.Pods {
		p.count(+1)
	}
	w.trustSchedulerOnPendingPods()
	for _, operator := range operators {
		if controller := operator.Start(w); controller != nil {
			w.controllers = append(w.controllers, controller)
		}
	}
	return w
}

func (w *World) addNodes() {
	for i, node := range Sorted(cluster.Nodes.In(w.Snapshot)) {
		n := &Node{
			Node: node, Cordoned: node.Spec.Unschedulable, index: i, ready: node.Ready(),
			api:    &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}},
			taints: slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return t.MatchTaint(&cordonTaint) }),
		}
		w.Nodes, w.nodes[n.Name] = append(w.Nodes, n), n
	}
}

// Node returns the node of a name, or nil.
func (w *World) Node(name string) *Node { return w.nodes[name] }

// Open reports whether the node takes ordinary pods.
func (n *Node) Open() bool { return n.ready && !n.Cordoned && !n.Deleted }

// Sorted orders objects by namespace and name, so that a verdict does not depend on how they were listed.
func Sorted[T cluster.Object](objects []T) []T {
	slices.SortFunc(objects, func(x, y T) int {
		a, b := x.Metadata(), y.Metadata()
		if a.Namespace != b.Namespace {
			return cmp.Compare(a.Namespace, b.Namespace)
		}
		return cmp.Compare(a.Name, b.Name)
	})
	return objects
}

// Pick returns one of several things between which a controller is free to choose.
func Pick[T any](w *World, choices []T) T { return choices[w.luck.IntN(len(choices))] }

// memo returns the cached value for a key, making it on first use.
func memo[K comparable, V any](cache map[K]V, key K, build func() V) V {
	value, ok := cache[key]
	if !ok {
		value = build()
		cache[key] = value
	}
	return value
}
