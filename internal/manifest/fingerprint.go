package manifest

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/draingate/draingate/policy/cluster"
)

// mattersInPatch matches the parts of a patch that can bear on a roll.
var mattersInPatch = regexp.MustCompile(`(?i)replicas|available|instances|affinity|topology|tolerations|selector|resources|` +
	`label|hard|priority|hostport|volumes|policy|enablePDB|\$patch`)

// fingerprint is all that a file by itself says about the judged objects. Most files say nothing.
func (f *file) fingerprint(changed []string) string {
	var said strings.Builder
	for _, d := range f.documents {
		switch {
		case slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(f.path)) && !strings.Contains(d.text, fluxGroup+"/"):
			said.WriteString(includes(d.root(), path.Dir(f.path), changed))
		case strings.Contains(d.text, fluxGroup) && d.group() == fluxGroup:
			said.WriteString(includes(lookup(d.root(), "spec"), ".", changed))
		case judged.mentionedIn(d.text):
			resources, _ := d.resources() // a template says nothing
			for _, r := range resources {
				said.Write(r.fingerprint())
			}
		case strings.Contains(d.text, "/spec") && d.root() != nil && d.root().Kind == yaml.SequenceNode: // a JSON patch
			said.WriteString(mattering(d.root()))
		}
	}
	return said.String()
}

func (r resource) fingerprint() []byte {
	kind := judged.find(groupOf(r.APIVersion), r.Kind)
	if kind == nil {
		return nil
	}
	if object, err := r.decode(kind); err == nil && !bytes.Contains(r.raw, []byte(`"$patch"`)) {
		return append([]byte(kind.Name), essence(object)...)
	}
	return r.raw
}

var image = regexp.MustCompile(`"image":"[^"]*",?`)

// essence leaves out images, which change often and move no pod.
func essence(object cluster.Object) []byte { return image.ReplaceAll(cluster.JSON(object), nil) }

// includes is what a kustomization, Kustomize's or Flux's, does to the objects of files that have not changed themselves.
func includes(k *yaml.Node, dir string, changed []string) string {
	var entries []string
	for _, key := range []string{"resources", "bases", "components", "path"} {
		if n := lookup(k, key); n != nil {
			for _, entry := range append([]*yaml.Node{n}, n.Content...) {
				name := path.Join(dir, entry.Value)
				isChanged := has(changed, name) || has(changed, name+"/kustomization.yaml")
				if entry.Value != "" && !remote.MatchString(entry.Value) && !isChanged {
					entries = append(entries, name)
				}
			}
		}
	}
	slices.Sort(entries)
	for _, key := range []string{"namespace", "targetNamespace", "namePrefix", "nameSuffix", "commonLabels", "labels", "replicas"} {
		if n := lookup(k, key); n != nil && (len(entries) > 0 || key == "replicas") {
			entries = append(entries, key+flatten(n))
		}
	}
	for _, key := range []string{"patches", "patchesStrategicMerge", "patchesJson6902", "replacements"} {
		if n := lookup(k, key); n != nil && len(n.Content) > 0 {
			entries = append(entries, mattering(n))
		}
	}
	return strings.Join(entries, "")
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// mattering is the patches of a list that may bear on a roll. One in a file of its own may.
func mattering(list *yaml.Node) string {
	var said []string
	for _, item := range list.Content {
		if text := flatten(item); mattersInPatch.MatchString(text) || strings.Contains(text, ".yaml") || strings.Contains(text, ".yml") {
			said = append(said, text)
		}
	}
	return strings.Join(said, "")
}

func flatten(n *yaml.Node) string {
	parts := []string{n.Value}
	for _, child := range n.Content {
		parts = append(parts, flatten(child))
	}
	return "(" + strings.Join(parts, "") + ")"
}
