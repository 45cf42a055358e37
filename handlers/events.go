package handlers

import (
	"slices"
	"strconv"
	"strings"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
)

// event holds only what says where to look. Everything else is read afresh
// from GitHub, so a late, repeated or replayed delivery does no harm.
type event struct {
	Action     string
	Repository repository
	Sender     struct{ Type string }

	Ref         string
	PullRequest struct{ Number int } `json:"pull_request"`
	Issue       struct {
		Number      int
		PullRequest *struct{} `json:"pull_request"`
	}
	Comment    struct{ Body string }
	MergeGroup struct {
		HeadSHA string `json:"head_sha"`
		HeadRef string `json:"head_ref"`
	} `json:"merge_group"`
	WorkflowRun struct {
		commit
		Event string
	} `json:"workflow_run"`
	WorkflowJob commit `json:"workflow_job"`
	CheckSuite  commit `json:"check_suite"`
	CheckRun    struct {
		commit
		ExternalID string `json:"external_id"`
		CheckSuite commit `json:"check_suite"`
	} `json:"check_run"`

	Repositories []repository
	Added        []repository `json:"repositories_added"`
}

type repository struct {
	Name          string `json:"full_name"`
	DefaultBranch string `json:"default_branch"`
}

type commit struct {
	SHA    string `json:"head_sha"`
	Branch string `json:"head_branch"`
}

// events says where to look for each kind of event.
var events = map[string]func(event) []queue.Key{
	"pull_request": on(event.pull, "opened", "reopened", "synchronize", "edited", "ready_for_review", "enqueued", "dequeued", "closed"),
	"merge_group": func(e event) []queue.Key {
		return e.group(commit{e.MergeGroup.HeadSHA, e.MergeGroup.HeadRef})
	},
	"workflow_run": event.run,
	"workflow_job": on(event.job, "in_progress", "completed"),
	"check_run": on(func(e event) []queue.Key {
		number, _ := strconv.Atoi(e.CheckRun.ExternalID) // the reconciler puts the pull request's number there
		return e.rerun(commit{e.CheckRun.SHA, e.CheckRun.CheckSuite.Branch}, number)
	}, "rerequested", "requested_action"),
	"check_suite":               on(func(e event) []queue.Key { return e.rerun(e.CheckSuite, 0) }, "rerequested"),
	"issue_comment":             event.comment,
	"issues":                    on(event.conversation, "edited", "closed", "reopened"),
	"push":                      event.push,
	"repository":                on(func(e event) []queue.Key { return sweep(e.Repository) }, "publicized", "privatized", "edited"),
	"installation":              on(func(e event) []queue.Key { return sweep(e.Repositories...) }, "created", "unsuspend", "new_permissions_accepted"),
	"installation_repositories": func(e event) []queue.Key { return sweep(e.Added...) },
}

func on(keysOf func(event) []queue.Key, actions ...string) func(event) []queue.Key {
	return func(e event) []queue.Key {
		if !slices.Contains(actions, e.Action) {
			return nil
		}
		return keysOf(e)
	}
}

func (e event) numbered(kind queue.Kind, number int) []queue.Key {
	if number <= 0 {
		return nil
	}
	return []queue.Key{{Kind: kind, Repository: e.Repository.Name, Number: number}}
}

func (e event) pull() []queue.Key { return e.numbered(queue.Pull, e.PullRequest.Number) }

func (e event) conversation() []queue.Key {
	if e.Issue.PullRequest != nil {
		return e.numbered(queue.Pull, e.Issue.Number)
	}
	return e.numbered(queue.Issue, e.Issue.Number)
}

// comment passes on what may be a command, and a person's change to one of the App's comments.
func (e event) comment() []queue.Key {
	ours := strings.HasPrefix(e.Comment.Body, gh.Marker)
	command := strings.Contains(strings.ToLower(e.Comment.Body), "drain-check")
	if echo := ours && e.Sender.Type == "Bot"; echo || !ours && !command {
		return nil
	}
	return e.conversation()
}

func (e event) group(head commit) []queue.Key {
	branch, queued := gh.ParseQueueBranch(head.Branch)
	if !queued || head.SHA == "" {
		return nil
	}
	return []queue.Key{{
		Kind: queue.Group, Repository: e.Repository.Name, Number: branch.Pull,
		Head: head.SHA, Branch: strings.TrimPrefix(head.Branch, "refs/heads/"),
	}}
}

// run goes by the event as well, since a fork can give its branch a merge group's name.
func (e event) run() []queue.Key {
	if e.WorkflowRun.Event != "merge_group" {
		return nil
	}
	return e.group(e.WorkflowRun.commit)
}

// job does not say its event, so it wakes the pull request, which knows its real groups.
func (e event) job() []queue.Key {
	branch, _ := gh.ParseQueueBranch(e.WorkflowJob.Branch)
	return e.numbered(queue.Pull, branch.Pull)
}

func (e event) rerun(head commit, number int) []queue.Key {
	if head.SHA == "" {
		return nil
	}
	key := queue.Key{Repository: e.Repository.Name, Number: max(number, 0), Head: head.SHA}
	if group := e.group(head); group != nil {
		key = group[0]
	}
	key.Kind = queue.Rerun
	return []queue.Key{key}
}

// push matters on the default branch, which holds the policy file and the deployed pins.
func (e event) push() []queue.Key {
	if e.Ref != "refs/heads/"+e.Repository.DefaultBranch {
		return nil
	}
	return sweep(e.Repository)
}

func sweep(repositories ...repository) []queue.Key {
	var keys []queue.Key
	for _, r := range repositories {
		keys = append(keys, queue.Key{Kind: queue.Sweep, Repository: r.Name})
	}
	return keys
}
