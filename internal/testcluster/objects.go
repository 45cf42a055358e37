package testcluster

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/draingate/draingate/policy/cluster"
)

// TalosVersion is what a Node runs.
const TalosVersion = "v1.13.8"

// Node is a Ready Talos worker with 4 CPUs and 16 GiB. Its number, from 1, gives its address.
func Node(name string, number int) *corev1.Node {
	room := corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("110")}
	return &corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Status: corev1.NodeStatus{
			Capacity:    room,
			Allocatable: room.DeepCopy(),
			Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("127.0.%d.%d", 1+number/100, 100+number%100)}},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			NodeInfo:    corev1.NodeSystemInfo{OSImage: "Talos (" + TalosVersion + ")", KubeletVersion: "v1.34.3"},
		},
	}
}

// AddNodes adds a Node of each name, and waits until they take pods.
func (c *Cluster) AddNodes(ctx context.Context, names ...string) error {
	for i, name := range names {
		if _, err := c.Client.CoreV1().Nodes().Create(ctx, Node(name, i+1), metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	if c.controllers == nil {
		return nil
	}
	return c.Settle(ctx)
}

// Command is kubectl with every right.
func (c *Cluster) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "kubectl", append([]string{"--kubeconfig=" + c.Kubeconfig, "--cache-dir=" + c.path("kubectl")}, args...)...)
	cmd.SysProcAttr = dieWithParent()
	return cmd
}

// Kubectl runs Command and returns its output.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	return output(c.Command(ctx, args...))
}

// Apply creates or changes the objects of YAML or JSON manifests. Settle waits for what follows.
func (c *Cluster) Apply(ctx context.Context, manifests string) error {
	cmd := c.Command(ctx, "apply", "--server-side", "--force-conflicts", "--filename=-")
	cmd.Stdin = strings.NewReader(manifests)
	_, err := output(cmd)
	return err
}

// Install defines a custom kind that accepts any fields, status included, and waits until it is served.
func (c *Cluster) Install(ctx context.Context, kind *cluster.Kind) error {
	if err := c.Apply(ctx, fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: %s
  scope: Namespaced
  names: {kind: %s, plural: %s}
  versions:
    - {name: %s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, kind, kind.Group, kind.Name, kind.Resource, kind.Version)); err != nil {
		return err
	}
	return poll(ctx, func(ctx context.Context) error {
		api := c.Client.Discovery().RESTClient()
		resources, err := api.Get().AbsPath("/apis", kind.APIVersion()).SetHeader("Accept", "application/json").DoRaw(ctx)
		if err != nil || !bytes.Contains(resources, []byte(`"`+kind.Resource+`"`)) {
			return fmt.Errorf("%s is not in discovery", kind)
		}
		return api.Get().AbsPath("/apis", kind.APIVersion(), kind.Resource).SetHeader("Accept", "application/json").Do(ctx).Error()
	})
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(cmd.Args[3:], " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(stdout), err
}
