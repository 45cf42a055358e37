package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/draingate/draingate/k8s"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/readiness"
)

// clusterFlags say where a command reads the cluster from.
type clusterFlags struct {
	from, kubeconfig, context string

	client *k8s.Client
	stdin  *cluster.Snapshot
	// told is set once the cause of a failed read has been printed.
	told bool
}

func (c *clusterFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.from, "from", "", "read a snapshot, a kubectl dump or a support bundle from a `FILE` or folder (- is stdin)")
	cmd.Flags().StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default as for kubectl)")
	cmd.Flags().StringVar(&c.context, "context", "", "kubeconfig context `NAME` (default the current one)")
	cmd.MarkFlagsMutuallyExclusive("from", "kubeconfig")
	cmd.MarkFlagsMutuallyExclusive("from", "context")
}

// read takes a snapshot that holds at least the kinds. A cluster that cannot be read gives one that says so.
func (c *clusterFlags) read(cmd *cobra.Command, kinds []*cluster.Kind, runner actions) (snapshot *cluster.Snapshot, err error) {
	switch {
	case c.stdin != nil:
		return c.stdin, nil
	case cmd.Flags().Changed("from"):
		snapshot, err = readDump(cmd, c.from, runner)
		if c.from == "-" {
			c.stdin = snapshot
		}
		return snapshot, err
	case c.client == nil:
		if c.client, err = k8s.Connect(c.kubeconfig, c.context); err != nil {
			return nil, runner.withheld(err, "the kubeconfig is missing, or names no usable context")
		}
	}

	var mu sync.Mutex
	var latest k8s.Progress
	var cause error
	stop := whileSlow(func() {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintf(cmd.ErrOrStderr(), "Reading the cluster: %d of %d kinds, %s\n", latest.KindsDone, len(kinds), policy.Count(latest.Objects, "object"))
	})
	snapshot = c.client.Read(cmd.Context(), kinds, func(p k8s.Progress) {
		mu.Lock()
		defer mu.Unlock()
		if latest = p; cause == nil {
			cause = p.Err
		}
	})
	stop()
	if cause != nil && !c.told {
		c.told = true
		say(cmd, runner, policy.Quote(runner.withheld(cause, "part of the cluster could not be read").Error()))
	}
	return snapshot, nil
}

// whileSlow calls report every few seconds until it is stopped.
func whileSlow(report func()) (stop func()) {
	done := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for ticks := time.Tick(2 * time.Second); ; {
			select {
			case <-ticks:
				report()
			case <-done:
				return
			}
		}
	})
	return func() { close(done); reporter.Wait() }
}

// say tells of progress.
func say(cmd *cobra.Command, runner actions, text policy.Text) {
	fmt.Fprintln(cmd.ErrOrStderr(), "draingate:", runner.audience(nil).Plain(text))
}

func snapshotCommand() *cobra.Command {
	var source clusterFlags
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Write the cluster to a file for check --from",
		Long: `Write what draingate reads of the cluster to stdout, as JSON in either format.

It holds names, labels and node addresses, and no environment values, arguments
or annotations but those that a rule reads. Exits 4 if a kind could not be read;
the snapshot then records which.`,
		Example: `  draingate snapshot > cluster.json
  draingate snapshot --from dump.yaml > safe.json    strip a kubectl dump`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			snapshot, err := source.read(cmd, readiness.Kinds(), actions{})
			if err != nil {
				return err
			}
			if err := k8s.Encode(cmd.OutOrStdout(), snapshot); err != nil {
				return err
			}
			if failed(snapshot, func(cluster.Failure) bool { return true }) {
				return exitUnknown
			}
			return nil
		},
	}
	source.addTo(cmd)
	outputFlag(cmd)
	return cmd
}

// failed reports whether some kind could not be read, in a way that counts.
func failed(s *cluster.Snapshot, counts func(cluster.Failure) bool) bool {
	for _, list := range s.Lists {
		if list.Failure != "" && counts(list.Failure) {
			return true
		}
	}
	return false
}
