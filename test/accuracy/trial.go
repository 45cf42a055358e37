package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/test/testcluster"
)

// trial is one cluster: what was predicted, and what happened.
type trial struct {
	Seed     uint64   `json:"seed"`
	Features []string `json:"features"`
	Truth    outcome  `json:"truth"`
	DryRun   outcome  `json:"dryRun"`

	Verdict  policy.Verdict `json:"verdict"`
	StallsOn string         `json:"stallsOn,omitempty"`

	snapshot []byte
}

func try(ctx context.Context, c *testcluster.Cluster, seed uint64) (t trial, err error) {
	s := generate(seed)
	t = trial{Seed: seed, Features: s.features}
	if err := s.load(ctx, c); err != nil {
		return t, err
	}
	if t.snapshot, err = draingate(ctx, nil, "snapshot", "--kubeconfig", c.Kubeconfig); err != nil {
		return t, err
	}
	if err := t.predict(ctx); err != nil {
		return t, err
	}
	if t.DryRun, err = s.dryRun(ctx, c); err != nil {
		return t, err
	}
	t.Truth, err = s.roll(ctx, c)
	return t, err
}

func (t *trial) predict(ctx context.Context) error {
	answer, err := draingate(ctx, t.snapshot, "check", "--from", "-", "--output", "json")
	var assessment struct {
		Verdict policy.Verdict
		Nodes   []policy.NodeVerdict
	}
	if decodeErr := json.Unmarshal(answer, &assessment); decodeErr != nil { // most verdicts come with an exit code
		return errors.Join(err, decodeErr)
	}
	t.Verdict = assessment.Verdict
	if i := slices.IndexFunc(assessment.Nodes, func(n policy.NodeVerdict) bool { return n.Verdict.Stalls() }); i >= 0 {
		t.StallsOn = assessment.Nodes[i].Name
	}
	return nil
}

func draingate(ctx context.Context, stdin []byte, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, *binary, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("draingate %s: %w: %s", args[0], err, &stderr)
	}
	return stdout, err
}

// wrong is a stuck roll called ready, or a finishing one that was said to stall.
func (t trial) wrong() bool {
	if t.Truth.stuck() {
		return t.Verdict == policy.Ready
	}
	return t.Verdict.Stalls()
}

func (t trial) undecided() bool { return t.Verdict != policy.Ready && !t.Verdict.Stalls() }

// exact also asks for the right node. That can hang on the scheduler's choice even when the stall does not.
func (t trial) exact() bool { return !t.wrong() && !t.undecided() && t.StallsOn == t.Truth.Node }

func (t trial) String() string {
	line := fmt.Sprintf("seed %d: finished, called %s", t.Seed, t.Verdict)
	if t.Truth.stuck() {
		line = fmt.Sprintf("seed %d: stuck on %s, called %s", t.Seed, t.Truth.Node, t.Verdict)
	}
	if t.StallsOn != "" {
		line += " on " + t.StallsOn
	}
	if t.wrong() {
		line += "  WRONG"
	}
	return line
}

// save writes a snapshot for `check --from`, and the trial beside it.
func (t trial) save(dir string) error {
	record, err := json.MarshalIndent(t, "", "  ")
	if err != nil {
		return err
	}
	name := filepath.Join(dir, fmt.Sprintf("seed-%d", t.Seed))
	return errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(name+".json", t.snapshot, 0o644), os.WriteFile(name+".truth", record, 0o644))
}
