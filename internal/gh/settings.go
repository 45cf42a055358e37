package gh

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/google/go-github/v62/github"
)

// Grant is what an App asks for, or what an installation has agreed to.
type Grant struct {
	// Permissions gives "read" or "write" for a name such as "checks".
	Permissions map[string]string `json:"permissions"`
	Events      []string          `json:"events"`
}

// Settings are the App's own.
type Settings struct {
	Grant
	Slug  string `json:"slug"`
	URL   string `json:"html_url"`
	Owner struct {
		Login string `json:"login"`
		Type  string `json:"type"`
	} `json:"owner"`
}

// Settings reads the App's registration, which also proves that the key is its own.
func (a *App) Settings(ctx context.Context) (Settings, error) {
	var settings Settings
	_, err := a.self.call(ctx, http.MethodGet, "app", nil, &settings)
	return settings, failed(err, "reading the App's settings")
}

// Delivery is one try at sending the App a webhook.
type Delivery struct {
	// Status is "OK", or what went wrong.
	Status string    `json:"status"`
	Code   int       `json:"status_code"`
	At     time.Time `json:"delivered_at"`
}

// Webhook is where GitHub sends the App's events, and how that has gone.
type Webhook struct {
	// URL is empty when webhooks are off.
	URL string `json:"url"`
	// Deliveries are the latest few, newest first.
	Deliveries []Delivery `json:"-"`
}

// Webhook reads the App's webhook.
func (a *App) Webhook(ctx context.Context) (Webhook, error) {
	var hook Webhook
	_, err := a.self.call(ctx, http.MethodGet, "app/hook/config", nil, &hook)
	if err == nil && hook.URL != "" {
		_, err = a.self.call(ctx, http.MethodGet, "app/hook/deliveries?per_page=20", nil, &hook.Deliveries)
	}
	if errors.Is(err, ErrNotFound) {
		return hook, nil
	}
	return hook, failed(err, "reading the App's webhook")
}

// Installation is the App's presence on one account.
type Installation struct {
	Grant
	ID   int64  `json:"id"`
	Slug string `json:"app_slug"`
	// URL is the page where its owner changes it.
	URL         string    `json:"html_url"`
	CreatedAt   time.Time `json:"created_at"`
	SuspendedAt time.Time `json:"suspended_at"`
}

// Installation reads the installation that covers the repository, or gives ErrNotInstalled.
func (r *Repo) Installation(ctx context.Context) (Installation, error) {
	var in Installation
	_, err := r.app.self.call(ctx, http.MethodGet, r.path("installation"), nil, &in)
	if errors.Is(err, ErrNotFound) {
		err = ErrNotInstalled
	}
	return in, failed(err, "finding the App's installation on %s", r.name)
}

// Credentials are a new App's, which GitHub shows only once.
type Credentials struct {
	Settings
	ID            int64  `json:"id"`
	PrivateKey    string `json:"pem"`
	WebhookSecret string `json:"webhook_secret"`
}

// Register ends the manifest flow, trading its code for the new App. The options need no ID or key.
func Register(ctx context.Context, options Options, code string) (Credentials, error) {
	options, err := options.withDefaults()
	if err != nil {
		return Credentials{}, err
	}
	s := identity{rest: github.NewClient(&http.Client{Transport: newTransport(options, http.DefaultTransport, newCache(0), 0)})}
	if s.rest.BaseURL, err = url.Parse(options.APIURL + "/"); err != nil {
		return Credentials{}, err
	}
	var credentials Credentials
	_, err = s.call(ctx, http.MethodPost, "app-manifests/"+url.PathEscape(code)+"/conversions", nil, &credentials)
	return credentials, failed(err, "fetching the new App's credentials")
}
