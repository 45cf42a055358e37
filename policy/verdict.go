// Package policy is the vocabulary of draingate's decisions: the plan of a
// roll, and the findings and verdict about it. Its sub-packages make those
// decisions, as pure functions of values and the time.
package policy

import "fmt"

// Verdict says whether a roll will finish. Verdicts are ordered, so max gives
// the worse of two. The zero value is Unknown, so that nothing passes by default.
type Verdict int8

const (
	Note    Verdict = iota - 4 // a severity only: it changes no verdict
	Ready                      // the simulated roll finishes
	Risky                      // it finishes unless something is slow, or it costs an outage
	Wait                       // it would stall now, on something that is clearing by itself
	Unknown                    // something that decides it could not be read
	Blocked                    // it stalls until a person changes something
)

var verdictNames = map[Verdict]string{
	Note: "note", Ready: "ready", Risky: "risky", Wait: "wait", Unknown: "unknown", Blocked: "blocked",
}

func (v Verdict) String() string { return verdictNames[v] }

// Passes reports whether the roll may go ahead.
func (v Verdict) Passes(strict bool) bool { return v <= Ready || v == Risky && !strict }

// Stalls reports whether the roll is known to stop.
func (v Verdict) Stalls() bool { return v == Wait || v == Blocked }

func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

func (v *Verdict) UnmarshalText(text []byte) error {
	for verdict, name := range verdictNames {
		if name == string(text) {
			*v = verdict
			return nil
		}
	}
	return fmt.Errorf("%q is not a verdict", text)
}
