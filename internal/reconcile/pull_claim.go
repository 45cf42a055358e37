package reconcile

import (
	"context"
	"fmt"
	"slices"

	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/store"
)

// A check belongs to a commit, which several pull requests can have as their head. Each
// open one files a claim, and only the best claim's writes the check. Otherwise anyone
// could pass a blocked commit by offering it to a branch on which it rolls nothing.
var claims = store.State[claim]{Kind: "claim"}

type claim struct {
	Pull int `json:"pull"`
	// Rank is higher for the pull request that more depends on. Of equals, the older wins.
	Rank int `json:"rank"`
}

func (s site) claimsOn(head string) string { return s.id() + head + "#" }

func (p *pullPass) claimName(head string) string {
	return fmt.Sprint(p.site.claimsOn(head), p.pull.Number)
}

func (p *pullPass) ownClaim() claim {
	c := claim{Pull: p.pull.Number}
	ontoDefault := p.pull.BaseBranch == p.pull.Repository.DefaultBranch
	// A stranger's roll onto a side branch must not hold up the default branch's pull request.
	for _, merit := range []bool{p.roll.Rolls() && (ontoDefault || !p.pull.Fork), ontoDefault, p.roll.Rolls(), !p.pull.Fork} {
		if c.Rank *= 2; merit {
			c.Rank++
		}
	}
	return c
}

// outranked reports whether the head's check is another pull request's to write.
func (p *pullPass) outranked() bool {
	own := p.ownClaim()
	return slices.ContainsFunc(p.rivals, func(c claim) bool { return c.Rank > own.Rank || c.Rank == own.Rank && c.Pull < own.Pull })
}

// claim moves the pull request's claim to its head, or withdraws it once it is closed.
func (p *pullPass) claim(ctx context.Context) error {
	if old := p.record.Checked; old != "" && (old != p.pull.Head || !p.pull.Open) {
		if err := claims.Delete(ctx, p.Store, p.claimName(old)); err != nil {
			return err
		}
		if err := p.wakeRivals(ctx, old); err != nil {
			return err
		}
		p.record.Checked = ""
	}
	if !p.pull.Open {
		return nil
	}
	own, filed, err := claims.Get(ctx, p.Store, p.claimName(p.pull.Head))
	if err != nil {
		return err
	}
	if p.record.Checked = p.pull.Head; own != p.ownClaim() {
		if err := p.file(ctx); err != nil {
			return err
		}
	}
	// Read only after filing: a rival that withdraws meanwhile is then either gone from this list, or wakes this one.
	if p.rivals, err = p.rivalsOn(ctx, p.pull.Head); err != nil {
		return err
	}
	p.unchecked = !filed && len(p.rivals) == 0 && p.newHead() && !p.pull.UpdatedAt.Before(p.installed[p.site.cluster])
	return nil
}

func (p *pullPass) file(ctx context.Context) error {
	// The record first, since it is how the claim is found again.
	if err := openPulls.Put(ctx, p.Store, p.site.item(p.pull.Number), p.record, p.Now()); err != nil {
		return err
	}
	if err := claims.Put(ctx, p.Store, p.claimName(p.pull.Head), p.ownClaim(), p.Now()); err != nil {
		return err
	}
	return p.wakeRivals(ctx, p.pull.Head)
}

func (p *pullPass) rivalsOn(ctx context.Context, head string) ([]claim, error) {
	filed, err := claims.List(ctx, p.Store, p.site.claimsOn(head))
	return slices.DeleteFunc(filed, func(c claim) bool { return c.Pull == p.pull.Number }), err
}

func (p *pullPass) wakeRivals(ctx context.Context, head string) error {
	rivals, err := p.rivalsOn(ctx, head)
	if err != nil {
		return err
	}
	var keys []queue.Key
	for _, rival := range rivals {
		keys = append(keys, p.site.key(queue.Pull, rival.Pull))
	}
	return p.Queue.Add(ctx, keys...)
}
