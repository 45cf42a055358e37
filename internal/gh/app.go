// Package gh is draingate's only GitHub caller. It reads small typed values,
// and writes only what differs from what GitHub already shows, so any call can
// be repeated after a failure, even one whose answer was merely lost.
package gh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/google/go-github/v62/github"
	"github.com/palantir/go-githubapp/githubapp"
	"github.com/shurcooL/githubv4"
	"golang.org/x/time/rate"
)

// Options say which App to be, and on which GitHub.
type Options struct {
	AppID      int64
	PrivateKey []byte
	// APIURL is the REST root. Empty is github.com's.
	APIURL string
	// GraphQLURL is empty for the one that goes with APIURL.
	GraphQLURL string
	// Timeout bounds one request, or one silence in a log download. Zero is 15 seconds.
	Timeout time.Duration
	// Now is the clock that rate limits are read against. Nil is the real one.
	Now func() time.Time
}

func (o Options) withDefaults() (Options, error) {
	o.APIURL = strings.TrimSuffix(cmp.Or(o.APIURL, "https://api.github.com"), "/")
	o.GraphQLURL = strings.TrimSuffix(cmp.Or(o.GraphQLURL, strings.TrimSuffix(o.APIURL, "/v3")+"/graphql"), "/")
	o.Timeout = cmp.Or(o.Timeout, 15*time.Second)
	if o.Now == nil {
		o.Now = time.Now
	}
	for name, address := range map[string]string{"REST": o.APIURL, "GraphQL": o.GraphQLURL} {
		if u, err := url.Parse(address); err != nil || u.Host == "" || u.User != nil || (u.Scheme != "https" && u.Scheme != "http") {
			return o, fmt.Errorf("GitHub's %s address must look like https://HOST/PATH", name)
		}
	}
	return o, nil
}

// App is a GitHub App's access to every repository that it is installed on. It is safe for concurrent use.
type App struct {
	options Options
	network *http.Transport
	cache   *cache
	self    *identity

	mu            sync.Mutex
	byRepo        map[string]*identity
	installations map[int64]*identity
}

// New checks the options and calls nothing, so a server can start while GitHub is down.
func New(options Options) (*App, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	if options.AppID <= 0 {
		return nil, errors.New("the GitHub App's ID is missing")
	}
	a := &App{
		options:       options,
		network:       http.DefaultTransport.(*http.Transport).Clone(),
		cache:         newCache(cacheBytes),
		byRepo:        map[string]*identity{},
		installations: map[int64]*identity{},
	}
	a.network.MaxIdleConnsPerHost = maxConcurrent
	if a.self, err = a.newIdentity(Installation{}); err != nil {
		return nil, fmt.Errorf("reading the GitHub App's private key: %w", err)
	}
	return a, nil
}

// ID is the App's ID.
func (a *App) ID() int64 { return a.options.AppID }

// Repo is one repository, named "owner/name", as the App sees it.
type Repo struct {
	app  *App
	name string
}

// Repo calls nothing: the installation is looked up on first use.
func (a *App) Repo(name string) *Repo { return &Repo{app: a, name: name} }

// Name is "owner/name".
func (r *Repo) Name() string { return r.name }

// identity holds the clients of one caller: the App itself, or one installation.
type identity struct {
	installation Installation
	transport    *transport
	rest         *github.Client
	graphQL      *githubv4.Client
	// posts keeps new comments and issues under GitHub's 80 a minute.
	posts *rate.Limiter
}

func (a *App) newIdentity(in Installation) (*identity, error) {
	s := &identity{
		installation: in,
		transport:    newTransport(a.options, a.network, a.cache, in.ID),
		posts:        rate.NewLimiter(rate.Every(1500*time.Millisecond), 40),
	}
	creator := githubapp.NewClientCreator(a.options.APIURL, a.options.GraphQLURL, a.options.AppID, a.options.PrivateKey,
		githubapp.WithTransport(s.transport), githubapp.WithClientUserAgent("draingate"))
	var err error
	if in.ID == 0 {
		s.rest, err = creator.NewAppClient()
	} else {
		s.rest, err = creator.NewInstallationClient(in.ID)
	}
	if err != nil {
		return nil, err
	}
	// One HTTP client, so that REST and GraphQL share a token.
	s.graphQL = githubv4.NewEnterpriseClient(a.options.GraphQLURL, s.rest.Client())
	return s, nil
}

// identity finds the repository's installation. One whose token GitHub has
// refused is looked up afresh, because the App may have been installed again.
func (r *Repo) identity(ctx context.Context) (*identity, error) {
	a := r.app
	a.mu.Lock()
	s := a.byRepo[r.name]
	a.mu.Unlock()
	if s.usable() {
		return s, nil
	}
	in, err := r.Installation(ctx)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if s = a.installations[in.ID]; !s.usable() {
		if s, err = a.newIdentity(in); err != nil {
			return nil, err
		}
		a.installations[in.ID] = s
	}
	a.byRepo[r.name] = s
	return s, nil
}

func (s *identity) usable() bool { return s != nil && !s.transport.revoked.Load() }

// Headroom lists what is left of each installation's rate limits, as last reported.
func (a *App) Headroom() []Headroom {
	a.mu.Lock()
	defer a.mu.Unlock()
	var all []Headroom
	for _, s := range a.installations {
		if s.usable() {
			all = append(all, s.transport.limits.headroom()...)
		}
	}
	return all
}
