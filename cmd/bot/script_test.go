package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"draingate": main}) }

// TestScripts runs the binary as a user would. Scripts find recorded clusters under $CLUSTERS and logs under $LOGS.
func TestScripts(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("CLUSTERS", filepath.Join(root, "policy/readiness/testdata"))
			env.Setenv("LOGS", filepath.Join(root, "internal/deploylog/testdata"))
			env.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
			for _, role := range []string{"AUTHOR", "COMMITTER"} {
				env.Setenv("GIT_"+role+"_NAME", "writer")
				env.Setenv("GIT_"+role+"_EMAIL", "writer@example.com")
			}
			workflow, step, err := documentedWorkflow()
			env.Setenv("STEP", step)
			return errors.Join(err, os.WriteFile(filepath.Join(env.WorkDir, "documented.yml"), workflow, 0o600))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits CODE COMMAND... runs a command that must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}
