package policy

import "github.com/draingate/draingate/policy/cluster"

// Prerequisite is something that must hold before a roll: an entry of the policy file, or one of tuppr's health checks.
type Prerequisite struct {
	Description string
	cluster.Check
	Source Source
}

// Checks lists what the prerequisites ask of the cluster.
func Checks(prerequisites []Prerequisite) []cluster.Check {
	var checks []cluster.Check
	for _, p := range prerequisites {
		checks = append(checks, p.Check)
	}
	return checks
}

// Checks lists what the snapshot must hold results for.
func (in Inputs) Checks() []cluster.Check {
	checks := append(Checks(in.Prerequisites), in.Plan.Checks()...)
	for _, other := range in.Plan.Others {
		checks = append(checks, other.Checks()...)
	}
	return checks
}

// Checks lists what the roller itself asks before each node.
func (p Plan) Checks() []cluster.Check {
	if p.Roller != Tuppr || p.Tuppr == nil {
		return nil
	}
	return Checks(p.Tuppr.Checks)
}
