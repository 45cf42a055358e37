package reconcile

import (
	"context"
	"slices"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/policy"
)

// change says whether a commit rolls nodes. What cannot be read may, and a check that says so can at least be overridden.
func change(ctx context.Context, t trunk, diff gh.Diff, head string) (repo.Roll, error) {
	files := t.files(diff.Files)
	roll, err := repo.Reader{Source: files, Policy: t.Policy}.Compare(ctx, diff.MergeBase, head, diff.Files)
	var doubt policy.Finding
	// GitHub also says "not found" of what it will not show, which must not read as a deleted pin.
	lost := slices.IndexFunc(diff.Written, func(path string) bool { return files.absent[repo.File{Rev: head, Path: path}] })
	switch {
	case isAny(err, gh.ErrTooLarge, repo.ErrTooManyFiles):
		doubt = unread(policy.Quote(err.Error()), "Split the change, or override the check")
	case err != nil:
		return roll, err
	case diff.Partial:
		doubt = unread("GitHub does not list all the files that it changes", "Split the change, or override the check")
	case lost >= 0:
		doubt = unread(policy.Say("GitHub does not serve `%s`", policy.Quote(diff.Written[lost])), mendAccess)
	case files.unlisted:
		// A KSail file holds its roller's settings, so the other files could only add to the timeout chain.
		if doubt = unlisted; roll.Rolls() && (roll.Plan.Roller == policy.KSail || len(roll.Pins) == 0) {
			doubt.Severity = policy.Note
		}
	default:
		return roll, nil
	}
	if roll.Findings = append(roll.Findings, doubt); !roll.Rolls() {
		roll.Reasons, roll.Plan.Change = []policy.Text{"it cannot all be read, so it may"}, policy.Reboot
	}
	return roll, nil
}

// pinned reads the default branch. One that cannot all be read gives a finding, not an error, since no retry would help.
func (t trunk) pinned(ctx context.Context) (found repo.Survey, listed bool, err error) {
	files := t.files(nil)
	found, err = repo.Reader{Source: files, Policy: t.Policy}.Survey(ctx, t.head)
	if isAny(err, gh.ErrTooLarge, repo.ErrTooManyFiles) {
		found.Findings, err = []policy.Finding{unread(policy.Quote(err.Error()), "Run `draingate inspect` on a checkout")}, nil
	} else if files.unlisted {
		found.Findings = append(found.Findings, unlisted)
	}
	return found, !files.unlisted, err
}

const mendAccess = "Run `draingate doctor`"

var unlisted = unread("GitHub does not list the repository's files, so only those that changed or that the policy file names were read", mendAccess)

func unread(message, remedy policy.Text) policy.Finding {
	return policy.Finding{Rule: repo.FileUnreadable, Severity: policy.Unknown, Message: message, Remedy: remedy}
}

// watchedFiles is a repository's files, with a note of what GitHub would not show of them.
type watchedFiles struct {
	github repo.Source
	// known stand in for a listing that is refused, which sets unlisted.
	known    []string
	unlisted bool
	// absent are the files that were asked for and not served.
	absent map[repo.File]bool
}

func (t trunk) files(changed []string) *watchedFiles {
	known := slices.Compact(slices.Sorted(slices.Values(slices.Concat(changed, t.Policy.Pins))))
	return &watchedFiles{github: t.github, known: known, absent: map[repo.File]bool{}}
}

func (w *watchedFiles) List(ctx context.Context, rev string) ([]string, error) {
	paths, err := w.github.List(ctx, rev)
	if gh.Unavailable(err) {
		w.unlisted = true
		return w.known, nil
	}
	return paths, err
}

func (w *watchedFiles) Read(ctx context.Context, files []repo.File) (map[repo.File][]byte, error) {
	read, err := w.github.Read(ctx, files)
	for _, file := range files {
		if _, found := read[file]; !found {
			w.absent[file] = true
		}
	}
	return read, err
}
