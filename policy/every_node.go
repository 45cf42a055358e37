package policy

import "slices"

// EveryNode is the same roller's next roll, in which every node that it covers is drained and restarted.
func (p Plan) EveryNode() Plan {
	p.Target, p.Changes, p.Image, p.Others = "", nil, Image{}, slices.Clone(p.Others)
	for i, other := range p.Others {
		p.Others[i] = other.EveryNode()
	}
	return p
}
