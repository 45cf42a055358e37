package longhorn

import (
	"maps"
	"slices"

	"github.com/draingate/draingate/policy/cluster"
)

// disk is a disk with the room that is left on it.
type disk struct {
	id   string
	tags []string
	// open is set when the disk is ready and takes replicas.
	open bool
	// full is set when Longhorn puts no new replica on it.
	full bool
	// unused is what may still be written; unpromised is what may still be scheduled.
	unused, unpromised int64
}

func (c *controller) addDisks() {
	minimal, overProvisioning := c.settings.number("storage-minimal-available-percentage"), c.settings.number("storage-over-provisioning-percentage")
	for _, node := range cluster.Sorted(Nodes.In(c.w.Snapshot)) {
		h := c.host(node.Name)
		if h == nil {
			continue
		}
		h.storage = node
		for _, name := range slices.Sorted(maps.Keys(node.Spec.Disks)) {
			spec, status := node.Spec.Disks[name], node.Status.Disks[name]
			h.disks = append(h.disks, &disk{
				id: status.DiskUUID, tags: spec.Tags, open: spec.accepts() && status.Conditions.holds("Ready"), full: status.Conditions.fails("Schedulable"),
				unused:     status.StorageAvailable - status.StorageMaximum/100*minimal,
				unpromised: (status.StorageMaximum-spec.StorageReserved)/100*overProvisioning - status.StorageScheduled,
			})
		}
	}
}

func (p Placement) accepts() bool { return p.AllowScheduling && !p.EvictionRequested }

func (h *host) takesReplicas() bool {
	return h.Open() && h.storage != nil && h.storage.Spec.accepts() && h.storage.Status.Conditions.holds("Ready")
}

// reusable reports whether Longhorn would rebuild the replica where it is.
func (r *replica) reusable() bool {
	const maxRetries = 5
	if r.state == rebuilding {
		return r.host.Open()
	}
	return r.state == failed && r.Spec.RebuildRetryCount < maxRetries && r.host.takesReplicas() && r.onUsableDisk()
}

func (r *replica) onUsableDisk() bool {
	return slices.ContainsFunc(r.host.disks, func(d *disk) bool { return d.id == r.Spec.DiskID && d.open && d.unused > 0 })
}

// diskFor finds room for a new replica of the volume.
func (c *controller) diskFor(v *volume) (*host, *disk) {
	if v.Spec.DataLocality == "strict-local" || v.barred {
		return nil, nil
	}
	mayShare := c.either(v.Spec.ReplicaSoftAntiAffinity, "replica-soft-anti-affinity")
	for _, h := range c.byIndex {
		if !h.takesReplicas() || !hasAll(h.storage.Spec.Tags, v.Spec.NodeSelector) ||
			!mayShare && slices.ContainsFunc(v.replicas, func(r *replica) bool { return r.host == h && (r.state != failed || r.reusable()) }) {
			continue
		}
		for _, d := range h.disks {
			if d.open && !d.full && hasAll(d.tags, v.Spec.DiskSelector) && d.unused > v.Status.ActualSize && d.unpromised >= v.Spec.Size {
				return h, d
			}
		}
	}
	return nil, nil
}

// addReplica builds a healthy replica on a disk that has room, and reports whether one had.
func (c *controller) addReplica(v *volume) bool {
	h, d := c.diskFor(v)
	if d == nil {
		return false
	}
	d.unused -= v.Status.ActualSize
	d.unpromised -= v.Spec.Size
	r := &replica{Replica: &Replica{}, volume: v, host: h}
	r.Spec.DiskID = d.id
	v.replicas, h.replicas = append(v.replicas, r), append(h.replicas, r)
	return true
}

func (r *replica) remove() {
	isIt := func(other *replica) bool { return other == r }
	r.volume.replicas, r.host.replicas = slices.DeleteFunc(r.volume.replicas, isIt), slices.DeleteFunc(r.host.replicas, isIt)
	for _, d := range r.host.disks {
		if d.id == r.Spec.DiskID {
			d.unused += r.volume.Status.ActualSize
			d.unpromised += r.volume.Spec.Size
		}
	}
}

// either reads a volume's own switch, which defers to a setting unless it is "enabled" or "disabled".
func (c *controller) either(own, setting string) bool {
	return own == "enabled" || own != "disabled" && c.settings.on(setting)
}

func hasAll(tags, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(tag string) bool { return !slices.Contains(tags, tag) })
}
