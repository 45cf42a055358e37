package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river"
	"github.com/robfig/cron/v3"
)

// Reminder is the River job that adds keys when their time comes.
type Reminder struct {
	Keys []Key
	// At is zero for a Schedule's.
	At time.Time
}

func (Reminder) Kind() string { return "reminder" }

// InsertOpts puts it in the lane that no backlog fills.
func (Reminder) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: groupLane} }

// AddAt adds a key at a moment, or up to five seconds later. The reminder outlives a restart.
func (q *Queue) AddAt(ctx context.Context, at time.Time, key Key) error {
	wait := at.Sub(q.now())
	if wait <= 0 {
		return q.Add(ctx, key)
	}
	once := &river.InsertOpts{ScheduledAt: time.Now().Add(wait), UniqueOpts: river.UniqueOpts{ByArgs: true}}
	if _, err := q.river.Insert(ctx, Reminder{[]Key{key}, at.UTC()}, once); err != nil {
		return fmt.Errorf("storing a reminder: %w", err)
	}
	return nil
}

// Schedule is keys that are added again and again.
type Schedule struct {
	When cron.Schedule
	Keys []Key
}

// Every is a schedule with a fixed period. Unlike cron.Every, it allows less than a second.
func Every(period time.Duration) cron.Schedule { return river.PeriodicInterval(period) }

// Keep has the leader keep schedules, so that each fires once however many replicas there are.
func (q *Queue) Keep(schedules []Schedule) {
	for _, s := range schedules {
		remind := func() (river.JobArgs, *river.InsertOpts) { return Reminder{Keys: s.Keys}, nil }
		q.river.PeriodicJobs().Add(river.NewPeriodicJob(s.When, remind, nil))
	}
}
