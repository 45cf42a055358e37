package repo

import (
	"regexp"
	"slices"
	"strings"

	"github.com/draingate/draingate/internal/yamlfile"
	"github.com/draingate/draingate/policy"
)

// when is the occasions on which a job runs.
type when struct {
	// start is empty for a job that runs only on pull requests, or when it is called.
	start policy.Start
	// eachChange is set when it runs for every change that its filters admit.
	eachChange bool
	filters    []policy.PathFilter
}

var (
	eventTest     = regexp.MustCompile(`github\.event_name\s*([!=])=\s*'(\w+)'`)
	defaultBranch = regexp.MustCompile(`github\.ref(_name)?\s*==\s*('(refs/heads/)?(main|master)'|github\.event\.repository\.default_branch)`)
	outputTest    = regexp.MustCompile(`needs\.([\w-]+)\.outputs\.([\w-]+)\s*==\s*'true'`)
	stepOutput    = regexp.MustCompile(`steps\.([\w-]+)\.outputs\.([\w-]+)`)
)

func whenOf(workflow, job value) (w when) {
	on, condition := workflow.get("on"), job.get("if").text()
	events := append(on.texts(), on.text())
	for event := range on.fields {
		events = append(events, event)
	}
	var only []string
	for _, test := range eventTest.FindAllStringSubmatch(condition, -1) {
		if test[1] == "=" {
			only = append(only, test[2])
		} else if !strings.Contains(condition, "||") {
			events = slices.DeleteFunc(events, func(event string) bool { return event == test[2] })
		}
	}
	runsOn := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return slices.Contains(events, name) && (only == nil || slices.Contains(only, name))
		})
	}
	push := on.get("push")
	switch {
	case runsOn("merge_group") && (!defaultBranch.MatchString(condition) || strings.Contains(condition, "||")):
		w.start, w.eachChange = policy.InQueue, true
	case runsOn("push") && (!push.get("tags").set() || push.get("branches").set()):
		w.start, w.eachChange = policy.AfterMerge, true
		if paths := push.get("paths").texts(); paths != nil {
			w.filters = append(w.filters, paths)
		} else if ignored := push.get("paths-ignore").texts(); ignored != nil {
			filter := policy.PathFilter{"**"}
			for _, glob := range ignored {
				filter = append(filter, "!"+glob)
			}
			w.filters = append(w.filters, filter)
		}
	case runsOn("workflow_run", "schedule"):
		w.start = policy.AfterMerge
	case runsOn("push", "release", "workflow_dispatch", "repository_dispatch", "issue_comment"):
		w.start = policy.ByHand
	}
	w.filters = append(w.filters, changeFilters(workflow, condition)...)
	// A filter that is too long to be real is left out, so that the job counts as running.
	w.filters = slices.DeleteFunc(w.filters, func(f policy.PathFilter) bool { return len(f) > 1000 })
	for _, filter := range w.filters {
		for i, glob := range filter { // for GitHub, ** also crosses folders within a name
			if rest, found := strings.CutPrefix(strings.TrimPrefix(glob, "!"), "**"); found && rest != "" && rest[0] != '/' {
				filter[i] = strings.TrimSuffix(glob, rest) + "/*" + rest
			}
		}
	}
	return w
}

// changeFilters reads a condition on the outputs of dorny/paths-filter, which stands in for `paths` in a merge queue.
func changeFilters(workflow value, condition string) (filters []policy.PathFilter) {
	tests := outputTest.FindAllStringSubmatch(condition, 10)
	alternatives := strings.Count(condition, "||")
	if alternatives > 0 && alternatives != len(tests)-1 {
		return nil
	}
	for _, test := range tests {
		filter := changeFilter(workflow.get("jobs").get(test[1]), test[2])
		switch {
		case filter == nil && alternatives > 0:
			return nil
		case filter == nil:
		case alternatives > 0 && filters != nil:
			filters[0] = append(filters[0], filter...)
		default:
			filters = append(filters, filter)
		}
	}
	return filters
}

func changeFilter(job value, output string) policy.PathFilter {
	from := stepOutput.FindStringSubmatch(job.get("outputs").get(output).text())
	for _, s := range job.get("steps").items() {
		if from == nil || s.get("id").text() != from[1] || !strings.Contains(s.get("uses").text(), "paths-filter") {
			continue
		}
		roots, _ := yamlfile.Parse([]byte(s.get("with.filters").text())) // what cannot be read filters nothing
		for _, root := range roots {
			globs := value{file: s.file, node: root}.get(from[2]).texts()
			if !slices.ContainsFunc(globs, func(glob string) bool { return glob == "" || strings.ContainsAny(glob, "!(") }) {
				return globs
			}
		}
	}
	return nil
}
