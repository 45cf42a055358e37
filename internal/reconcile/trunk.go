package reconcile

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/internal/yamlfile"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/gate"
	"github.com/draingate/draingate/policy/readiness"
)

// trunk is a repository's default branch at one commit. The policy file is read
// there and nowhere else, so that a pull request cannot loosen its own gate.
type trunk struct {
	github repo.Source
	head   string
	Policy config.Policy
	// notices say so when the policy file is broken.
	notices []policy.Text
}

var (
	validPolicies = store.State[[]byte]{Kind: "valid-policy"}
	// drifts says whether a repository's nodes differed from its pin when they could last be read.
	drifts = store.State[bool]{Kind: "drift"}
	// surveys lets what must not call GitHub know the default branch. Each sweep replaces it.
	surveys = store.State[surveyRecord]{Kind: "survey"}
)

type surveyRecord struct {
	Head       string            `json:"head"`
	Plan       policy.Plan       `json:"plan"`
	Deploy     repo.Deploy       `json:"deploy"`
	Findings   []policy.Finding  `json:"findings,omitempty"`
	Exceptions policy.Exceptions `json:"exceptions,omitzero"`
}

// trunk reads the default branch's tip.
func (r *Reconciler) trunk(ctx context.Context, s site, repository gh.Repository) (trunk, error) {
	head, err := s.github.Tip(ctx, repository.DefaultBranch)
	if gh.Unavailable(err) { // a comparison names its base's commit too
		var same gh.Diff
		same, err = s.github.Compare(ctx, repository.DefaultBranch, repository.DefaultBranch)
		head = same.Base
	}
	if err != nil {
		return trunk{}, err
	}
	return r.trunkAt(ctx, s, head)
}

// trunkUnder is trunk after a comparison with a base branch, which usually has given the tip already.
func (r *Reconciler) trunkUnder(ctx context.Context, s site, repository gh.Repository, base string, diff gh.Diff) (trunk, error) {
	if base == repository.DefaultBranch {
		return r.trunkAt(ctx, s, diff.Base)
	}
	return r.trunk(ctx, s, repository)
}

func (r *Reconciler) trunkAt(ctx context.Context, s site, head string) (trunk, error) {
	text, err := policyFile(ctx, s, head)
	if err != nil {
		return trunk{}, err
	}
	valid, _, err := validPolicies.Get(ctx, r.Store, s.id())
	if err != nil {
		return trunk{}, err
	}
	t := trunk{github: s.github, head: head}
	var broken error
	if t.Policy, broken = config.ParsePolicy(text); broken == nil {
		if !bytes.Equal(text, valid) {
			err = validPolicies.Put(ctx, r.Store, s.id(), text, r.Now())
		}
		return t, err
	}
	applies := "the defaults apply"
	if last, err := config.ParsePolicy(valid); err == nil && len(valid) > 0 {
		t.Policy, applies = last, "the last valid one applies"
	}
	t.notices = []policy.Text{policy.Say("`%s` is broken on the default branch, so %s: %s", config.PolicyPath, applies, describe(problems(broken)[0]))}
	return t, nil
}

// policyFile is empty where there is none.
func policyFile(ctx context.Context, s site, head string) ([]byte, error) {
	file := repo.File{Rev: head, Path: config.PolicyPath}
	read, err := s.github.Read(ctx, []repo.File{file})
	return read[file], err
}

func problems(err error) config.Problems {
	if found, ok := errors.AsType[config.Problems](err); ok && len(found) > 0 {
		return found
	}
	return config.Problems{{Message: err.Error()}}
}

func describe(problem yamlfile.Problem) policy.Text {
	return policy.Quote(config.Problems{problem}.Error())
}

// review validates a changed policy file.
// It cannot fail the check, since what rolls nothing always passes.
func review(ctx context.Context, s site, head string, diff gh.Diff) (notices []policy.Text, marks []gh.Annotation, err error) {
	if !slices.Contains(diff.Files, config.PolicyPath) {
		return nil, nil, nil
	}
	text, err := policyFile(ctx, s, head)
	if err != nil {
		return nil, nil, err
	}
	_, broken := config.ParsePolicy(text)
	if broken == nil {
		return []policy.Text{policy.Say("The change to `%s` is valid, and applies once it is on the default branch", config.PolicyPath)}, nil, nil
	}
	for _, problem := range problems(broken) {
		notices = append(notices, policy.Say("`%s` would be ignored until this is mended: %s", config.PolicyPath, describe(problem)))
		marks = append(marks, gh.Annotation{Path: config.PolicyPath, Line: problem.Line, Level: "failure", Title: "Invalid policy file", Message: problem.Message})
	}
	return notices, marks, nil
}

// survey says what the default branch pins, and stores that. It calls GitHub only when the branch has moved.
func (r *Reconciler) survey(ctx context.Context, s site, t trunk) (surveyRecord, error) {
	stored, _, err := surveys.Get(ctx, r.Store, s.id())
	if err != nil || stored.Head == t.head {
		return stored, err
	}
	found, listed, err := t.pinned(ctx)
	if err != nil {
		return surveyRecord{}, err
	}
	if stored = (surveyRecord{t.head, found.Plan, found.Deploy, found.Findings, found.Exceptions}); !listed {
		stored.Head = "" // so that it is read again
	}
	return stored, surveys.Put(ctx, r.Store, s.id(), stored, r.Now())
}

// noRoll rules on a commit that rolls nothing. It waits for neither the cluster nor GitHub.
func (r *Reconciler) noRoll(ctx context.Context, s site, t trunk, fork bool) (gate.Ruling, error) {
	ruling := gate.Ruling{Decision: gate.Decision{State: gate.Success, Reason: gate.NoRoll}, Notices: slices.Clone(t.notices)}
	pinned, _, err := surveys.Get(ctx, r.Store, s.id())
	if err != nil || fork || pinned.Plan.Target == "" {
		return ruling, err
	}
	// The words hold still from node to node, and through an outage, or every open pull request's check would be rewritten.
	snapshot := r.Clusters[s.cluster].Snapshot()
	drifted, _, err := drifts.Get(ctx, r.Store, s.id())
	if err == nil && snapshot.Read(cluster.Nodes.Kind) && drifted != (len(readiness.Behind(snapshot, pinned.Plan)) > 0) {
		drifted = !drifted
		err = drifts.Put(ctx, r.Store, s.id(), drifted, r.Now())
	}
	if drifted {
		ruling.Notices = append(ruling.Notices, policy.Say(
			"Some live nodes differ from the default branch's pin, `%s`, so any deploy may roll them", policy.Quote(pinned.Plan.Target)))
	}
	return ruling, err
}
