// Package handlers takes GitHub's webhooks: it verifies one, works out where
// to look, stores that, and only then answers.
package handlers

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"
	"github.com/palantir/go-githubapp/githubapp"

	"github.com/draingate/draingate/internal/queue"
)

// Route is where GitHub delivers to.
const Route = githubapp.DefaultWebhookRoute

const (
	// maxBody is the most that GitHub sends.
	maxBody = 25 << 20
	// A body is held whole before it can be verified, so only a few over usualBody are read at once.
	usualBody   = 1 << 20
	largeAtOnce = 2
	// GitHub hangs up after 10 seconds.
	storeTimeout = 9 * time.Second
)

// Store keeps work. Add returns once the keys would survive a crash.
type Store interface {
	Add(ctx context.Context, keys ...queue.Key) error
}

type webhook struct {
	secret []byte
	listed func(repository string) bool
	store  Store
	log    *slog.Logger
	large  chan struct{}
}

// New handles webhooks for the repositories, named "owner/name", that listed accepts.
// It answers 200 when it stored work, and 202 when there was none.
func New(secret string, listed func(repository string) bool, store Store, log *slog.Logger) (http.Handler, error) {
	if strings.TrimSpace(secret) == "" {
		return nil, errors.New("the webhook secret is empty, so anyone could forge a delivery: set GITHUB_APP_WEBHOOK_SECRET")
	}
	return &webhook{secret: []byte(secret), listed: listed, store: store, log: log, large: make(chan struct{}, largeAtOnce)}, nil
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, text := h.take(w, r)
	http.Error(w, text, status)
}

func (h *webhook) take(w http.ResponseWriter, r *http.Request) (status int, text string) {
	const tooLarge = "the body is over 25 MiB"
	name, signature := github.WebHookType(r), r.Header.Get(github.SHA256SignatureHeader)
	switch {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, "webhooks are POSTed"
	case r.ContentLength > maxBody:
		return http.StatusRequestEntityTooLarge, tooLarge
	case !strings.HasPrefix(signature, "sha256="): // go-github would take SHA-1 too
		return http.StatusBadRequest, "there is no SHA-256 signature in " + github.SHA256SignatureHeader
	case name == "":
		return http.StatusBadRequest, "there is no " + github.EventTypeHeader
	}

	source := http.MaxBytesReader(w, r.Body, maxBody)
	body, err := io.ReadAll(io.LimitReader(source, usualBody))
	if err == nil && len(body) == usualBody {
		select {
		case h.large <- struct{}{}:
			defer func() { <-h.large }()
		default:
			return http.StatusServiceUnavailable, "too many large bodies at once"
		}
		var rest []byte
		rest, err = io.ReadAll(source)
		body = append(body, rest...)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return http.StatusRequestEntityTooLarge, tooLarge
	} else if err != nil {
		return http.StatusBadRequest, "the body did not arrive whole"
	}
	if github.ValidateSignature(signature, body, h.secret) != nil {
		return http.StatusBadRequest, "the signature does not match the webhook secret"
	}

	keysOf, wanted := events[name]
	if name == "ping" {
		return http.StatusOK, "pong"
	} else if !wanted {
		return http.StatusAccepted, "nothing to do"
	}
	var e event
	if json.Unmarshal(body, &e) != nil {
		return http.StatusBadRequest, "the body is not the JSON of that event"
	}
	return h.keep(r, keysOf(e))
}

func (h *webhook) keep(r *http.Request, keys []queue.Key) (status int, text string) {
	if len(keys) == 0 {
		return http.StatusAccepted, "nothing to do"
	}
	if keys = slices.DeleteFunc(keys, func(key queue.Key) bool { return !h.listed(key.Repository) }); len(keys) == 0 {
		return http.StatusAccepted, "this server does not list the repository"
	}
	// The work is kept even if GitHub hangs up first, since it never sends a delivery again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), storeTimeout)
	defer cancel()
	if err := h.store.Add(ctx, keys...); err != nil {
		h.log.Error("storing a webhook", "delivery", github.DeliveryID(r), "error", err)
		return http.StatusInternalServerError, "the delivery could not be stored"
	}
	return http.StatusOK, "stored"
}
