package store

import (
	"strings"
	"time"

	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/history"
)

var (
	// Branches lets what must not call GitHub know each repository's default branch. Its names are RepoIDs.
	Branches = State[DefaultBranch]{Kind: "default-branch"}
	// MergedRolls has each cluster's latest merged change that rolls nodes after its merge.
	MergedRolls = State[history.MergedRoll]{Kind: "merged-roll"}
)

// RepoID names a repository's own records, and is the prefix of its issues'.
func RepoID(repository string) string { return strings.ToLower(repository) + "#" }

// DefaultBranch is what a repository's default branch said when it was last read.
type DefaultBranch struct {
	// Head is empty if it has never been read.
	Head string `json:"head"`
	// Policy is the last valid policy file, and empty where there is none.
	Policy []byte `json:"policy,omitempty"`
	// Plan has QueueTimeout in place of the policy file's, if GitHub has one.
	Plan         policy.Plan      `json:"plan"`
	QueueTimeout time.Duration    `json:"queueTimeout,omitempty"`
	Findings     []policy.Finding `json:"findings,omitempty"`
	// PinFile holds the pin that leads the roll.
	PinFile string      `json:"pinFile,omitempty"`
	Deploy  repo.Deploy `json:"deploy"`
	// ReadAt is when it was last found to be current. Problem says why the last try since then failed.
	ReadAt  time.Time `json:"readAt,omitzero"`
	Problem string    `json:"problem,omitempty"`
}
