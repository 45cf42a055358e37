package repo

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// Reader answers questions about one repository.
type Reader struct {
	Source Source
	Policy config.Policy
	// Exhaustive looks for pins in every YAML file, as suits a checkout. Otherwise only
	// files with a telling path, and those that changed, are read, up to MaxTotalBytes.
	Exhaustive bool
}

// Survey is what one revision says about rolling the cluster.
type Survey struct {
	// Pins are this cluster's, the one that leads the roll first.
	Pins []Pin
	// Ignored are the pins that do not count.
	Ignored []Ignored
	// Candidates are the pins as policy.RollOfChange and policy.StandingRoll take them.
	Candidates []policy.Candidate
	// Plan is the roll to judge. With no pins, it holds what the policy file says.
	Plan       policy.Plan
	Deploy     Deploy
	Exceptions policy.Exceptions
	// Findings are what could not be read or told apart.
	Findings []policy.Finding
}

// Ignored is a pin that is not this cluster's, and why.
type Ignored struct {
	Pin
	Why policy.Text
}

// Inputs is what the repository gives a verdict on the cluster.
func (s Survey) Inputs(snapshot *cluster.Snapshot) policy.Inputs {
	return policy.Inputs{Snapshot: snapshot, Plan: s.Plan, Exceptions: s.Exceptions, Findings: s.Findings}
}

// Survey reads a revision.
func (r Reader) Survey(ctx context.Context, rev string) (Survey, error) {
	t, err := r.readTree(ctx, r.newShelf(), rev, nil)
	if err != nil {
		return Survey{}, err
	}
	return t.survey(t.pins, t.broken), nil
}

func (r Reader) newShelf() *shelf {
	s := &shelf{r.Source, map[File]*file{}, MaxTotalBytes}
	if r.Exhaustive {
		s.room = math.MaxInt
	}
	return s
}

// survey makes one roll of some of the tree's pins.
func (t *tree) survey(rolling []Pin, broken []policy.Finding) Survey {
	if len(rolling) == 0 {
		rolling = []Pin{{config: &file{}}}
		t.complete(&rolling[0])
	}
	lead := rolling[0]
	s := Survey{
		Pins: t.pins, Ignored: t.ignored, Plan: lead.Plan, Exceptions: t.Policy.Exceptions(),
		Deploy:   jobsFor(lead, t.jobs, t.Policy.Deploy),
		Findings: slices.Concat(broken, t.excess, t.unmatched(), t.unused(), t.rivals(lead, rolling)),
	}
	for _, p := range rolling {
		s.Findings = append(s.Findings, p.findings...)
		if p.Layout != lead.Layout {
			continue
		}
		// Plans for different groups of nodes are judged as one roll of them all.
		if !sameNodes(p, lead) {
			s.Plan.Selector = nil
		}
		if !s.Plan.Behaviour().Drain.Enabled {
			s.Plan.Drain, s.Plan.DrainTimeout = p.Plan.Drain, p.Plan.DrainTimeout
		}
	}
	s.Candidates = []policy.Candidate{{Source: lead.Source, Plan: s.Plan, Deploy: s.Deploy, Findings: s.Findings, Resumes: s.Deploy.Job.Name != ""}}
	return s
}

func sameNodes(a, b Pin) bool { return reflect.DeepEqual(a.Plan.Selector, b.Plan.Selector) }

// rivals tells of the pins that may be another cluster's, and of those whose settings the one roll leaves out.
func (t *tree) rivals(lead Pin, rolling []Pin) []policy.Finding {
	var files []policy.Text
	for _, p := range t.pins {
		another := len(t.Policy.Pins) == 0 && p.config != lead.config && sameNodes(p, lead) && (p.Plan.Target == "") == (lead.Plan.Target == "")
		differs := (p.Plan.Target != lead.Plan.Target || p.Plan.DrainLimit() != lead.Plan.DrainLimit()) &&
			slices.ContainsFunc(rolling, func(r Pin) bool { return r.id() == p.id() })
		if p.Layout == lead.Layout && (another || differs) {
			files = append(files, policy.Quote(p.config.path))
		}
	}
	if files == nil {
		return nil
	}
	return []policy.Finding{{
		Rule: policy.PinsAmbiguous, Severity: policy.Note, Source: lead.Source,
		Message: policy.Say("The roll is judged by this pin alone, and there is another in %s.", policy.List(slices.Compact(files))),
		Remedy:  "If they are for different clusters, name this cluster's under `pins` in the policy file.",
	}}
}

// unmatched tells of the policy file's pins that are not there.
func (t *tree) unmatched() []policy.Finding {
	var found []policy.Finding
	for i, glob := range t.Policy.Pins {
		holds := func(p Pin) bool { return matches(glob, p.File) || matches(glob, p.config.path) }
		if !slices.ContainsFunc(t.pins, holds) && len(t.broken) == 0 {
			found = append(found, policy.Finding{
				Rule: FileUnreadable, Severity: policy.Unknown, Source: t.Policy.Source(fmt.Sprintf("pins[%d]", i)),
				Message: policy.Say("The policy file looks for a pin in %s, and there is none.", policy.Quote(glob)),
				Remedy:  "Correct the path. For a layout that draingate does not know, give the key as `version` under `rolls`.",
			})
		}
	}
	return found
}
