package fakegithub

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// Call is one request to the API.
type Call struct {
	Method string
	// Path is under the API's root, with its query.
	Path string
	// Route is the pattern that it matched.
	Route string
	Body  string
	// Status and Applied are unset when a fault is being chosen.
	Status  int
	Applied bool
}

func (c Call) String() string { return c.Method + " " + c.Path }

// Write says whether the call is one that changes a repository.
func (c Call) Write() bool {
	return c.Method != http.MethodGet && strings.HasPrefix(c.Path, "/repos/")
}

// Calls lists every request since ForgetCalls.
func (h *Hub) Calls() []Call {
	defer h.lock()()
	return slices.Clone(h.calls)
}

// Writes lists the writes that took effect since ForgetCalls.
func (h *Hub) Writes() []Call {
	return where(h.Calls(), func(c Call) bool { return c.Write() && c.Applied })
}

// ForgetCalls empties the log of calls.
func (h *Hub) ForgetCalls() {
	defer h.lock()()
	h.calls = nil
}

// Watch shows a function each call that is answered without a fault, with the answer's body.
func (h *Hub) Watch(watch func(call Call, answer []byte)) {
	defer h.lock()()
	h.watch = watch
}

// Omit leaves the fields of these names out of every REST answer, at any depth.
func (h *Hub) Omit(fields ...string) {
	defer h.lock()()
	h.omitted = fields
}

// without copies a value, less some of its fields.
func without(value any, fields []string) any {
	switch value := value.(type) {
	case []object:
		return each(value, func(o object) any { return without(o, fields) })
	case object:
		kept := object{}
		for name, inner := range value {
			if !slices.Contains(fields, name) {
				kept[name] = without(inner, fields)
			}
		}
		return kept
	}
	return value
}

// Fault is a way for a call to go wrong.
type Fault int

// The faults. Those that name a time to retry ask for one second.
const (
	NoFault Fault = iota
	// ServerError is a proxy's 502, in HTML.
	ServerError
	// Forbidden is a 403 that gives no reason, as from a firewall. Grant takes a permission away.
	Forbidden
	// SecondaryLimit is a 403 with Retry-After.
	SecondaryLimit
	// TooManyRequests is a 429 with Retry-After.
	TooManyRequests
	// Exhausted is the hourly limit, which GraphQL reports with status 200.
	Exhausted
	// Hang does nothing, and never answers.
	Hang
	// LostAnswer applies the call and then drops the connection.
	LostAnswer
	// NotFound is a 404, as from a server that lacks the endpoint.
	NotFound
	// Unsupported is a 501 or, from GraphQL, the error for a field that the schema lacks.
	Unsupported
	// NotAccessible is the 403 for a missing permission.
	NotAccessible
	// Rejected is a 422.
	Rejected
	// Stale repeats the last answer to the same GET, as a replica that lags does. With none, it is a 404.
	Stale
)

// Inject has a function choose each call's fault. Calls arrive concurrently. Nil ends the faults.
func (h *Hub) Inject(choose func(Call) Fault) {
	defer h.lock()()
	h.faults = choose
}

// FailOnce strikes the next call whose method and path, as Call.String gives them, hold all of the parts.
func (h *Hub) FailOnce(fault Fault, parts ...string) {
	var spent atomic.Bool
	h.Inject(func(c Call) Fault {
		lacks := func(part string) bool { return !strings.Contains(c.String(), part) }
		if slices.ContainsFunc(parts, lacks) || spent.Swap(true) {
			return NoFault
		}
		return fault
	})
}

// StaleOnce is FailOnce with Stale.
func (h *Hub) StaleOnce(parts ...string) { h.FailOnce(Stale, append(parts, "GET ")...) }

// FailLogs has the next few downloads of a log fail in storage, after the API has named its address.
func (h *Hub) FailLogs(downloads int) {
	defer h.lock()()
	h.logFailures = downloads
}

func (h *Hub) faultFor(call Call) Fault {
	unlock := h.lock()
	choose := h.faults
	unlock()
	if choose == nil {
		return NoFault
	}
	return choose(call)
}

// answer is what the fault says in place of the call being applied, if it does.
func (f Fault) answer(r *request) (answer reply, struck bool) {
	switch f {
	case NoFault, LostAnswer:
		return reply{}, false
	case SecondaryLimit, TooManyRequests:
		r.header.Set("Retry-After", "1")
	case Exhausted:
		r.header.Set("X-RateLimit-Remaining", "0")
		r.header.Set("X-RateLimit-Reset", strconv.FormatInt(r.hub.now().Add(time.Second).Unix(), 10))
	}
	return f.refusal(r), true
}

func (f Fault) refusal(r *request) reply {
	const secondary, primary = "You have exceeded a secondary rate limit.", "API rate limit exceeded for installation."
	switch f {
	case NotFound:
		return notFound
	case Stale:
		if last, known := r.hub.answered[r.URL.RequestURI()]; known {
			return last
		}
		return notFound
	case Rejected:
		return invalid("Validation Failed")
	case NotAccessible:
		return forbidden
	case Unsupported:
		if r.URL.Path == graphQLPath {
			return ok(object{"errors": []object{{
				"message": "Field 'mergeQueue' doesn't exist on type 'Repository'", "extensions": object{"code": "undefinedField"},
			}}})
		}
		return refuse(http.StatusNotImplemented, "Not Implemented")
	case Forbidden:
		return reply{http.StatusForbidden, object{"message": "Forbidden"}}
	case SecondaryLimit:
		return refuse(http.StatusForbidden, secondary)
	case TooManyRequests:
		return refuse(http.StatusTooManyRequests, secondary)
	case Exhausted:
		if r.URL.Path == graphQLPath {
			return ok(object{"errors": []object{{"type": "RATE_LIMITED", "message": primary}}})
		}
		return refuse(http.StatusForbidden, primary)
	}
	r.header.Set("Content-Type", "text/html")
	return reply{http.StatusBadGateway, []byte("<html><h1>502 Bad Gateway</h1></html>")}
}

// cutOff does not return if the fault leaves the caller without an answer.
func (f Fault) cutOff(r *request) {
	if f == Hang {
		select {
		case <-r.Context().Done():
		case <-r.hub.closed:
		}
	}
	if f == Hang || f == LostAnswer {
		panic(http.ErrAbortHandler)
	}
}
