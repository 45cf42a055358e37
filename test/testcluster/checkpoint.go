package testcluster

import (
	"context"
	"errors"
	"os"
)

// Checkpoint saves the whole cluster, in place of any earlier checkpoint. The cluster should have settled.
func (c *Cluster) Checkpoint() error {
	defer c.etcd.freeze()()
	return replaceDir(c.path("checkpoint"), c.path("etcd"))
}

// Restore brings back the last Checkpoint, with every pod where it was, by starting the control plane again on it.
func (c *Cluster) Restore(ctx context.Context) error {
	c.stopProcesses()
	if err := replaceDir(c.path("etcd"), c.path("checkpoint")); err != nil {
		return err
	}
	if err := c.etcd.start(); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	return c.startControllers()
}

func replaceDir(dir, with string) error {
	return errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(with)))
}
