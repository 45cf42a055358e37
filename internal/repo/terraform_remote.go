package repo

import (
	"slices"
	"strconv"
	"strings"

	"github.com/draingate/draingate/policy"
)

// readModule reads the call of a module from outside the repository.
func (p *terraformPin) readModule(b block, given func(string, ...string) []leaf) {
	p.inPlace = true
	pinned := false
	for _, attribute := range attributesOf(b.Body) {
		switch name := attribute.Name; {
		case imageInput.MatchString(name):
			p.takeImage(given(name), nil)
		case name == "control_plane_nodepools":
			p.readPools(b, policy.ControlPlanes, name, given)
		case name == "worker_nodepools":
			p.readPools(b, policy.Workers, name, given)
		case strings.Contains(name, "talos") && strings.Contains(name, "version") && !containsAny(name, "ccm", "backup", "talosctl", "config"),
			name == "image", name == "talos_image":
			pinned = p.take(given(name)) || pinned
		case containsAny(name, "talos", "image") && !containsAny(name, "ccm", "backup", "talosctl"): // an object
			pinned = p.take(slices.Concat(given(name, "version"), given(name, "talos_version"), given(name, "schematic_id"))) || pinned
			p.takeImage(slices.Concat(given(name, "extensions"), given(name, "schematic")), nil)
		}
	}
	if source := b.text("source"); !pinned && talosModule.MatchString(source) && !strings.HasPrefix(source, ".") {
		for _, l := range slices.Concat(given("source"), given("version")) {
			source, p.moduleAt = source+" "+l.text, l.at
		}
		p.sources = append(p.sources, source)
	}
}

// readPools reads the servers of hcloud-k8s's module, which resizes and deletes them with no drain.
func (p *terraformPin) readPools(b block, role policy.Role, input string, given func(string, ...string) []leaf) {
	pools, counts := given(input, anyKey, "name"), given(input, anyKey, "count")
	if len(pools) == 0 {
		return
	}
	servers := len(pools) - len(counts) // one each, by default
	for _, count := range counts {
		n, _ := strconv.Atoi(count.text)
		servers += n
	}
	fewer := policy.NodeChange{Role: role, Source: pools[0].at}
	if len(pools) == 1 { // of several, the sum does not tell which
		fewer.Action, fewer.Keep, fewer.Undrained = policy.Remove, max(0, servers), true
	}
	t := p.rollsOn("the number of servers", fewer, strconv.Itoa(servers))
	t.key, t.differs = b.label()+" "+input, lowered
	var types []string
	for _, l := range given(input, anyKey, "type") {
		types = append(types, l.text)
	}
	t = p.rollsOn("a pool's server type", policy.NodeChange{Role: role, Undrained: true, Source: pools[0].at}, sortedSet(types)...)
	t.key, t.differs = b.label()+" "+input, replaced
}
