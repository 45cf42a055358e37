package gh

import (
	"context"
	"io"
	"net/http"
	"time"
)

// JobLog streams a job's log. One that has expired is ErrGone, and that of a
// job that has not finished, or never started, is ErrNotFound.
func (r *Repo) JobLog(ctx context.Context, job int64) (io.ReadCloser, error) {
	address, _, err := r.rest.Actions.GetWorkflowJobLogs(ctx, r.owner, r.repo, job, 1) // signed, and good for a minute
	if err != nil {
		return nil, failed(err, "finding the log of job %d in %s", job, r.name)
	}
	log, err := r.app.download(ctx, address.String())
	return log, failed(err, "downloading the log of job %d in %s", job, r.name)
}

// download sends no token. A log may take any time to arrive, so only silence is limited.
func (a *App) download(ctx context.Context, address string) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	s := &stream{cancel: cancel, patience: a.options.Timeout}
	s.watchdog = time.AfterFunc(s.patience, func() { cancel(silence(a.options)) })
	defer s.watchdog.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	resp, err := (&http.Client{Transport: a.network}).Do(req) //nolint:bodyclose // the stream closes it
	if err != nil {
		cancel(nil)
		return nil, err
	}
	s.body = resp.Body
	if resp.StatusCode != http.StatusOK {
		s.Close()
		return nil, &StatusError{Status: resp.StatusCode}
	}
	return s, nil
}

type stream struct {
	body     io.ReadCloser
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	patience time.Duration
}

func (s *stream) Read(p []byte) (int, error) {
	s.watchdog.Reset(s.patience)
	defer s.watchdog.Stop()
	return s.body.Read(p)
}

func (s *stream) Close() error {
	defer s.cancel(nil)
	return s.body.Close()
}
