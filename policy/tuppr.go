package policy

import "time"

// TalosUpgrade is what tuppr's resource of that kind says, in the repository, of when a roll may start.
type TalosUpgrade struct {
	Name   string
	Source Source
	// Checks are its health checks.
	Checks  []Prerequisite
	Windows []Window
	// PreHooks is set when it has hooks that run first. tuppr then skips the checks between nodes.
	PreHooks bool
	// Suspended is set when it carries tuppr's suspend annotation.
	Suspended bool
	// SpecChanged and Resumed are set when the change under judgement edits its spec, or removes that annotation.
	SpecChanged, Resumed bool
}

// Window is a maintenance window.
type Window struct {
	// Start is a cron expression.
	Start, TimeZone string
	Duration        time.Duration
	Source          Source
}
