package gh

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

// JobLog streams a job's log. One that has expired is ErrGone, and that of a
// job that has not finished, or never started, is ErrNotFound.
func (r *Repo) JobLog(ctx context.Context, job int64) (io.ReadCloser, error) {
	address, err := r.logAddress(ctx, job)
	if err != nil {
		return nil, failed(err, "finding the log of job %d in %s", job, r.name)
	}
	log, err := r.app.download(ctx, address)
	return log, failed(err, "downloading the log of job %d in %s", job, r.name)
}

// logAddress is signed, and good for a minute.
func (r *Repo) logAddress(ctx context.Context, job int64) (string, error) {
	s, err := r.identity(ctx)
	if err != nil {
		return "", err
	}
	req, err := s.rest.NewRequest(http.MethodGet, r.path("actions/jobs", job, "logs"), nil)
	if err != nil {
		return "", err
	}
	client := s.rest.Client()
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if renamed := next.Response.StatusCode == http.StatusMovedPermanently; renamed && len(via) == 1 {
			return nil
		}
		return http.ErrUseLastResponse
	}
	resp, err := client.Do(req.WithContext(ctx))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	address, err := resp.Location()
	if err != nil {
		return "", errors.New("GitHub named no place to download it from")
	}
	return address.String(), nil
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
