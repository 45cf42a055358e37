package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/gate"
	"github.com/draingate/draingate/policy/history"
)

// What GitHub cannot tell again later. Each record has one writer, the key that it is named after, so none needs a lock.
var (
	// Open pull requests are kept apart, because they are listed often and the closed ones are many.
	openPulls   = store.State[pullRecord]{Kind: "open-pull"}
	closedPulls = store.State[pullRecord]{Kind: "closed-pull", Expires: true}
	groups      = store.State[groupRecord]{Kind: "group", Expires: true}
	// reruns marks the commits whose re-run button awaits an answer.
	reruns = store.State[bool]{Kind: "rerun", Expires: true}
	// mergedRolls has each cluster's latest merged change that rolls nodes after its merge.
	mergedRolls = store.State[mergedRoll]{Kind: "merged-roll"}
)

type pullRecord struct {
	Number int `json:"number"`
	// Head, Updated and Comments are as of the last pass.
	Head     string    `json:"head"`
	Updated  time.Time `json:"updated"`
	Comments int       `json:"comments,omitempty"`
	// Checked is the head that it has a claim on, even if that pass did not finish.
	Checked string `json:"checked,omitempty"`
	// Pushes are when its head was seen to change.
	Pushes []time.Time `json:"pushes,omitempty"`

	Rolls bool `json:"rolls,omitempty"`
	// From and To are the pinned versions.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Ruling is its head's. OutOfService and Judgement are as of that ruling.
	Ruling       gate.Ruling        `json:"ruling,omitzero"`
	OutOfService []string           `json:"outOfService,omitempty"`
	Judgement    *history.Judgement `json:"judgement,omitempty"`
	// Group is its merge group while it is queued.
	Group queue.Key `json:"group,omitzero"`

	// LastCommand is the ID of the last comment that was dealt with.
	LastCommand int64 `json:"lastCommand,omitempty"`
	// Unheard is set while its comments have not been read since its head changed.
	Unheard bool `json:"unheard,omitempty"`
	// Asked is set from a writer's command until it has been answered.
	Asked bool `json:"asked,omitempty"`
	// Vouched is the head that a writer last asked about.
	Vouched   string             `json:"vouched,omitempty"`
	Overrides []history.Override `json:"overrides,omitempty"`

	// Commented is when its comment was last written, and Stage sums up what that said besides progress.
	Commented time.Time `json:"commented,omitzero"`
	Stage     string    `json:"stage,omitempty"`
}

// override is the latest for a head commit, or nil.
func (p pullRecord) override(head string) *history.Override {
	for _, override := range slices.Backward(p.Overrides) {
		if override.Head == head {
			return &override
		}
	}
	return nil
}

type groupRecord struct {
	Head   string    `json:"head"`
	Parent string    `json:"parent,omitempty"`
	Seen   time.Time `json:"seen"`
	// Rolls is set when it adds a roll of its own, to the version To.
	Rolls bool   `json:"rolls,omitempty"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
	Ahead []int  `json:"ahead,omitempty"`
	// Ruling is zero for a group that was gone before it could be judged.
	Ruling       gate.Ruling        `json:"ruling,omitzero"`
	Start        *history.Judgement `json:"start,omitempty"`
	OutOfService []string           `json:"outOfService,omitempty"`
	// Published is set once GitHub shows the ruling. Shown is the gist of the last one that it did show.
	Published bool   `json:"published,omitempty"`
	Shown     string `json:"shown,omitempty"`
}

// answered reports whether GitHub is no longer waiting for the group's check.
func (g groupRecord) answered() bool { return g.Published && g.Ruling.State != gate.Open }

type mergedRoll struct {
	Repository string             `json:"repository"`
	Pull       int                `json:"pull"`
	Merged     time.Time          `json:"merged"`
	Plan       policy.Plan        `json:"plan"`
	Predicted  *history.Judgement `json:"predicted,omitempty"`
}

// commit names the record of one of a pull request's commits or merge groups.
func (s site) commit(pull int, head string) string { return s.item(pull) + "@" + head }

func (r *Reconciler) pullRecord(ctx context.Context, s site, number int) (pullRecord, error) {
	record, found, err := openPulls.Get(ctx, r.Store, s.item(number))
	if err == nil && !found {
		record, _, err = closedPulls.Get(ctx, r.Store, s.item(number))
	}
	record.Number = number
	return record, err
}

// wakeRolling has everything judged again that depends on a cluster and its history, but for one pull request's own head.
func (r *Reconciler) wakeRolling(ctx context.Context, cluster string, except queue.Key) error {
	var keys []queue.Key
	for _, s := range r.sites(cluster) {
		open, err := openPulls.List(ctx, r.Store, s.id())
		if err != nil {
			return err
		}
		for _, pull := range open {
			if key := s.key(queue.Pull, pull.Number); pull.Rolls && key != except {
				keys = append(keys, key)
			}
		}
	}
	return r.Queue.Add(ctx, keys...)
}
