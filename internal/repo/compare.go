package repo

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/policy"
)

// Roll is what a change does to the nodes. It is the zero Roll when the change rolls nothing.
type Roll struct {
	// Survey is of the new revision, with the Plan for the pins that changed.
	Survey
	// Reasons say why the nodes roll, or may.
	Reasons []policy.Text
	// From is the Talos version that was pinned before.
	From string
}

// Rolls reports whether the change rolls nodes, or may: what cannot be read counts.
func (r Roll) Rolls() bool { return len(r.Reasons) > 0 }

// Compare says whether going from base to head rolls nodes, by the parsed old
// and new values. Changed lists the paths that differ, a renamed file under
// both. Unless one of them holds a value that matters, it reads only those.
func (r Reader) Compare(ctx context.Context, base, head string, changed []string) (Roll, error) {
	changed = slices.Compact(slices.Sorted(slices.Values(changed)))
	paths := slices.DeleteFunc(slices.Clone(changed), func(path string) bool {
		return !r.candidate(path) && !slices.ContainsFunc(r.declared(path), func(roll config.RollingPath) bool { return parsed(roll, path) })
	})
	s := r.newShelf()
	if err := s.fetch(ctx, paths, base, head); err != nil {
		return Roll{}, err
	}
	return r.compare(ctx, s, base, head, changed)
}

// CompareAll is Compare for when the changed paths are not all known. It reads both revisions.
func (r Reader) CompareAll(ctx context.Context, base, head string) (Roll, error) {
	var paths []string
	s := r.newShelf()
	for _, rev := range []string{base, head} {
		listed, err := s.list(ctx, rev)
		if err != nil {
			return Roll{}, err
		}
		paths = append(paths, slices.DeleteFunc(listed, func(path string) bool { return !r.candidate(path) && len(r.declared(path)) == 0 })...)
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if err := s.fetch(ctx, paths, base, head); err != nil {
		return Roll{}, err
	}
	return r.compare(ctx, s, base, head, slices.DeleteFunc(paths, func(path string) bool {
		old, now := s.files[File{base, path}], s.files[File{head, path}]
		return old != nil && now != nil && old.text == now.text
	}))
}

func (r Reader) compare(ctx context.Context, s *shelf, base, head string, changed []string) (Roll, error) {
	var roll Roll
	var change policy.Change
	var broken []policy.Finding
	var pinsMayDiffer bool
	for _, path := range changed {
		old, now := s.files[File{base, path}], s.files[File{head, path}]
		for _, declared := range r.declared(path) {
			if reason, differs := declaredChange(declared, path, old, now); differs {
				roll.Reasons, change = append(roll.Reasons, reason), policy.Reboot
			}
		}
		if r.candidate(path) {
			broken = append(broken, r.newlyBroken(old, now)...)
			pinsMayDiffer = pinsMayDiffer || r.gist(old) != r.gist(now)
		}
	}
	if !pinsMayDiffer && len(broken) == 0 && !roll.Rolls() {
		return Roll{}, nil
	}

	before, err := r.readTree(ctx, s, base, changed)
	if err != nil {
		return Roll{}, err
	}
	after, err := r.readTree(ctx, s, head, changed)
	if err != nil {
		return Roll{}, err
	}
	broken = slices.DeleteFunc(broken, func(f policy.Finding) bool { return before.disowns(f.Source.File) })
	for _, f := range broken {
		roll.Reasons = append(roll.Reasons, policy.Say("%s cannot be read", policy.Quote(f.Source.File)))
	}
	var rolling []Pin
	for _, p := range after.pins {
		old := before.predecessor(p, after)
		reasons, pinChange := p.changesFrom(old)
		if len(reasons) > 0 && !slices.ContainsFunc(broken, func(f policy.Finding) bool { return p.applies(f.Source.File) }) {
			if rolling = append(rolling, p); len(rolling) == 1 {
				roll.From = old.Plan.Target
			}
			roll.Reasons, change = append(roll.Reasons, reasons...), change|pinChange
		}
	}
	if !roll.Rolls() {
		return Roll{}, nil
	}
	if len(rolling) == 0 && len(after.pins) > 0 {
		rolling, roll.From = after.pins, before.predecessor(after.pins[0], after).Plan.Target
	}
	for _, f := range after.broken { // the roller's settings may be in a file that was broken before
		if !slices.Contains(changed, f.Source.File) {
			broken = append(broken, f)
		}
	}
	roll.Reasons = slices.Compact(roll.Reasons)
	roll.Survey = after.survey(rolling, broken)
	roll.Plan.Change = change
	if change != 0 {
		roll.Plan.Changes = []policy.NodeChange{{NewImage: change&policy.NewImage != 0}}
	}
	roll.Candidates[0].Plan, roll.Candidates[0].Reasons, roll.Candidates[0].From = roll.Plan, roll.Reasons, roll.From
	return roll, nil
}

// gist is all that a file by itself says about what rolls. Most files have none.
func (r Reader) gist(f *file) string {
	if f == nil {
		return ""
	}
	var gist strings.Builder
	for _, p := range r.pinsIn(f, nil) {
		if p.standing != local || r.named(f.path) {
			fmt.Fprintln(&gist, p.Layout, p.name, p.Plan.Target, p.patches, p.triggers, p.unreadable())
		}
	}
	vars := variablesIn(f)
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if !strings.HasPrefix(strings.ToLower(name), "kube") {
			fmt.Fprintln(&gist, name, canonical(vars[name]))
		}
	}
	for _, t := range disruptionsIn(f) {
		gist.WriteString(t.value)
	}
	return gist.String()
}

// newlyBroken returns the finding for a changed file that cannot be parsed, if it mattered before or seems to now.
func (r Reader) newlyBroken(old, now *file) []policy.Finding {
	if now == nil {
		return nil
	}
	if findings := r.brokenPin(now); findings != nil {
		return findings
	}
	if now.yaml() && !now.template() && (mayDisrupt(now) || r.gist(old) != "") {
		return now.broken()
	}
	return nil
}

// disowns reports whether a file is known to belong to another cluster, or to no roller.
func (t *tree) disowns(path string) bool {
	uses := func(p Pin) bool { return p.File == path || p.config.path == path || p.applies(path) }
	if slices.ContainsFunc(t.pins, uses) {
		return false
	}
	return patchPath.MatchString(path) && !t.named(path) || slices.ContainsFunc(t.ignored, func(i Ignored) bool { return uses(i.Pin) })
}

// predecessor is the pin that p was: in the same place, else one that has gone, as after a rename or a change of roller.
func (t *tree) predecessor(p Pin, after *tree) Pin {
	var best Pin
	for _, old := range t.pins {
		if old.id() == p.id() {
			return old
		}
		gone := !slices.ContainsFunc(after.pins, func(now Pin) bool { return old.id() == now.id() })
		if gone && (best.Layout == "" || old.Layout == p.Layout && (best.Layout != p.Layout || old.name == p.name)) {
			best = old
		}
	}
	return best
}
