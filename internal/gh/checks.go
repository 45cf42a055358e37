package gh

import (
	"cmp"
	"context"

	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/draingate/draingate/internal/report"
)

// CheckName is the name of the App's one check.
const CheckName = "draingate"

// Conclusion is how a check, run, job or step ended.
type Conclusion string

// The conclusions, and Pending for none yet.
const (
	Pending   Conclusion = ""
	Success   Conclusion = "success"
	Neutral   Conclusion = "neutral"
	Skipped   Conclusion = "skipped"
	Failure   Conclusion = "failure"
	Cancelled Conclusion = "cancelled"
	TimedOut  Conclusion = "timed_out"
)

// Passes says whether a required check that ended so lets a merge through.
func (c Conclusion) Passes() bool { return c == Success || c == Neutral || c == Skipped }

// Check is what the App's check should show.
type Check struct {
	Conclusion           Conclusion
	Title, Summary, Text string
	// ExternalID is the caller's to fill, and to read back.
	ExternalID string
	// Annotations beyond the first 50 are dropped.
	Annotations []Annotation
	// Refresh writes the check even if only its report.Ticking parts differ.
	Refresh bool
	// Rerun starts a new run even if nothing differs, which is how the re-run button is answered.
	Rerun bool
}

// Annotation marks a line of a file.
type Annotation struct {
	Path string
	Line int
	// Level is "notice", "warning" or "failure".
	Level          string
	Title, Message string
}

// CheckRun is a check, or a commit status, as GitHub shows it.
type CheckRun struct {
	// ID is 0 for a commit status.
	ID, AppID              int64
	Name, URL, ExternalID  string
	Conclusion             Conclusion
	Title, Summary, Text   string
	StartedAt, CompletedAt time.Time
	annotations            int
}

type checkRunJSON struct {
	ID          int64
	Name        string
	Conclusion  Conclusion
	App         struct{ ID int64 }
	HTMLURL     string    `json:"html_url"`
	ExternalID  string    `json:"external_id"`
	StartedAt   time.Time `json:"started_at"`
	CompletedAt time.Time `json:"completed_at"`
	Output      struct {
		Title, Summary, Text string
		Annotations          int `json:"annotations_count"`
	}
}

func (j checkRunJSON) value() CheckRun {
	return CheckRun{
		ID: j.ID, AppID: j.App.ID, Name: j.Name, URL: j.HTMLURL, ExternalID: j.ExternalID, Conclusion: j.Conclusion,
		Title: j.Output.Title, Summary: j.Output.Summary, Text: j.Output.Text,
		StartedAt: j.StartedAt, CompletedAt: j.CompletedAt, annotations: j.Output.Annotations,
	}
}

// checkRuns lists the deciding run of each App and name: the one created last, whichever completed last.
func (r *Repo) checkRuns(ctx context.Context, sha string, query url.Values) ([]CheckRun, error) {
	type page struct {
		Runs []checkRunJSON `json:"check_runs"`
	}
	query.Set("filter", "all")
	all, err := listIn(ctx, r, r.path("commits", sha, "check-runs"), query, func(p page) []checkRunJSON { return p.Runs })
	runs := convert(all, checkRunJSON.value)
	slices.SortFunc(runs, func(a, b CheckRun) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.AppID, b.AppID), cmp.Compare(b.ID, a.ID))
	})
	runs = slices.CompactFunc(runs, func(a, b CheckRun) bool { return a.Name == b.Name && a.AppID == b.AppID })
	return runs, failed(err, "listing the checks on %s in %s", sha, r.name)
}

// Checks lists everyone's deciding check runs and statuses on a commit.
func (r *Repo) Checks(ctx context.Context, sha string) ([]CheckRun, error) {
	runs, err := r.checkRuns(ctx, sha, url.Values{})
	if err != nil {
		return nil, err
	}
	type status struct {
		Context, State string
		TargetURL      string    `json:"target_url"`
		UpdatedAt      time.Time `json:"updated_at"`
	}
	type page struct{ Statuses []status }
	statuses, err := listIn(ctx, r, r.path("commits", sha, "status"), nil, func(p page) []status { return p.Statuses })
	if err != nil && !Unavailable(err) {
		return nil, failed(err, "listing the statuses on %s in %s", sha, r.name)
	}
	for _, s := range statuses {
		run := CheckRun{Name: s.Context, URL: s.TargetURL}
		run.Conclusion = map[string]Conclusion{"success": Success, "failure": Failure, "error": Failure}[s.State]
		if run.Conclusion != Pending {
			run.CompletedAt = s.UpdatedAt
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// OwnCheck is the App's check on a commit, or nil if there is none.
func (r *Repo) OwnCheck(ctx context.Context, sha string) (*CheckRun, error) {
	runs, err := r.checkRuns(ctx, sha, url.Values{"check_name": {CheckName}, "app_id": {strconv.FormatInt(r.app.ID(), 10)}})
	// A run's App may be null, and then the query's filter is all there is to go by.
	ours := func(run CheckRun) bool { return run.Name == CheckName && cmp.Or(run.AppID, r.app.ID()) == r.app.ID() }
	if i := slices.IndexFunc(runs, ours); i >= 0 {
		return &runs[i], nil
	}
	return nil, err
}

// PublishCheck makes the App's check on a commit show want, and says whether that took a write.
func (r *Repo) PublishCheck(ctx context.Context, sha string, want Check) (bool, error) {
	have, err := r.OwnCheck(ctx, sha)
	if err != nil {
		return false, err
	}
	return r.ReplaceCheck(ctx, sha, have, want)
}

// ReplaceCheck is PublishCheck for a caller that has just read OwnCheck.
func (r *Repo) ReplaceCheck(ctx context.Context, sha string, have *CheckRun, want Check) (bool, error) {
	want = want.clipped()
	if have != nil && have.shows(want) {
		return false, nil
	}
	body := struct {
		github.UpdateCheckRunOptions
		HeadSHA string `json:"head_sha,omitempty"`
	}{UpdateCheckRunOptions: want.options()}
	method, path := http.MethodPost, r.path("check-runs")
	if have != nil && have.canBecome(want) {
		method, path = http.MethodPatch, r.path("check-runs", have.ID)
	} else {
		body.HeadSHA = sha
	}
	err := r.call(ctx, method, path, body, nil)
	return err == nil, failed(err, "writing the check on %s in %s", sha, r.name)
}

func (have CheckRun) shows(want Check) bool {
	return (!want.Rerun || have.Conclusion == Pending) &&
		have.Conclusion == want.Conclusion && have.ExternalID == want.ExternalID && have.annotations == len(want.Annotations) &&
		sameText(have.Title, want.Title, true) && sameText(have.Summary, want.Summary, want.Refresh) && sameText(have.Text, want.Text, want.Refresh)
}

// canBecome is false when an update would be accepted and yet not show want: a
// completed run keeps its conclusion, and annotations are only ever added.
func (have CheckRun) canBecome(want Check) bool {
	return have.annotations == 0 && (have.Conclusion == Pending || have.Conclusion == want.Conclusion && !want.Rerun)
}

func (c Check) clipped() Check {
	c.Title = cmp.Or(clip(c.Title, 255), CheckName)
	c.Summary, c.Text = cmp.Or(clip(c.Summary, report.MaxBytes), c.Title), clip(c.Text, report.MaxBytes)
	c.Annotations = c.Annotations[:min(len(c.Annotations), 50)]
	return c
}

func (c Check) options() github.UpdateCheckRunOptions {
	options := github.UpdateCheckRunOptions{
		Name: CheckName, ExternalID: &c.ExternalID, Status: new("in_progress"),
		Output: &github.CheckRunOutput{Title: &c.Title, Summary: &c.Summary, Text: &c.Text},
	}
	if c.Conclusion != Pending {
		options.Status, options.Conclusion = new("completed"), new(string(c.Conclusion))
	}
	for _, a := range c.Annotations {
		line := max(a.Line, 1)
		options.Output.Annotations = append(options.Output.Annotations, &github.CheckRunAnnotation{
			Path: &a.Path, StartLine: &line, EndLine: &line, AnnotationLevel: new(cmp.Or(a.Level, "warning")),
			Title: new(clip(a.Title, 255)), Message: new(clip(a.Message, 64000)),
		})
	}
	return options
}
