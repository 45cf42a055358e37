package scenario

import (
	"strings"

	"github.com/draingate/draingate/test/fakegithub"
)

// refuse strikes every call whose method and path hold one of the parts.
func (w *World) refuse(fault fakegithub.Fault, parts ...string) {
	w.Hub.Inject(func(call fakegithub.Call) fakegithub.Fault {
		for _, part := range parts {
			if strings.Contains(call.String(), part) {
				return fault
			}
		}
		return fakegithub.NoFault
	})
}
