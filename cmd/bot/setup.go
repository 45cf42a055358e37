package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/palantir/go-githubapp/githubapp"
	"github.com/spf13/cobra"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/internal/setup"
)

func setupCommand() *cobra.Command {
	var options setup.Options
	var poll, noBrowser bool
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Create the GitHub App in the browser, and save its credentials",
		Long: `Create the GitHub App from draingate's manifest. A local page sends your browser to
GitHub to confirm, and the App's key is then saved to a file that only you can read.`,
		Example: `  draingate setup --org acme --webhook-url https://draingate.example
  draingate setup --org acme --poll     with no address that GitHub can reach
  draingate setup --org acme --poll --github-url https://github.example`,
		Args: cobra.NoArgs,
	}
	set := cmd.Flags()
	set.StringVar(&options.Organization, "org", "",
		"the organization that owns the repositories, by its `LOGIN` (default your own account)")
	set.StringVar(&options.WebhookURL, "webhook-url", "", "the `URL` at which GitHub will reach the server")
	set.BoolVar(&poll, "poll", false, "leave the webhook off, for a server that polls")
	set.StringVar(&options.Name, "name", "", "the App's `NAME`, which must be unique on GitHub (default draingate-ORG)")
	set.StringVar(&options.GitHub.WebURL, "github-url", "", "an Enterprise Server's `URL` (default $GITHUB_WEB_URL, or github.com)")
	set.StringVar(&options.Credentials, "credentials", config.DefaultCredentials, "the `FILE` to write")
	set.StringVar(&options.Listen, "listen", "127.0.0.1:0", "the local page's `ADDR`; fix its port to forward it over SSH")
	set.BoolVar(&noBrowser, "no-browser", false, "only print the page's address")
	cmd.MarkFlagsMutuallyExclusive("webhook-url", "poll")
	output := outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if options.WebhookURL == "" && !poll {
			return errors.New("say how the server will hear from GitHub: --webhook-url URL, or --poll if GitHub cannot reach it")
		}
		if options.GitHub.WebURL == "" {
			var env githubapp.Config
			env.SetValuesFromEnv("")
			options.GitHub = config.App{WebURL: env.WebURL, APIURL: env.V3APIURL, GraphQLURL: env.V4APIURL}
		}
		options.Failed = func(err error) { fmt.Fprintln(cmd.ErrOrStderr(), report.Printable(err.Error())) }
		app, err := setup.Run(cmd.Context(), options, func(address string) {
			fmt.Fprintln(cmd.ErrOrStderr(), "Continue in your browser:", address)
			if !noBrowser {
				browse(address)
			}
		})
		switch {
		case err != nil && cmd.Context().Err() != nil:
			return exitInterrupted
		case err != nil:
			return err
		case *output == "json":
			return report.WriteJSON(cmd.OutOrStdout(), app)
		}
		return printNextSteps(report.Audience{}.Terminal(cmd.OutOrStdout()), app, poll)
	}
	return cmd
}

func printNextSteps(t report.Terminal, app setup.Result, poll bool) error {
	flags := "--repo OWNER/NAME"
	if app.Credentials != config.DefaultCredentials {
		flags += " --credentials " + report.Printable(app.Credentials)
	}
	if poll {
		flags += " --config FILE    (where FILE says webhooks: false)"
	}
	return t.Print(
		report.Printable(fmt.Sprintf("Created the App %s (ID %d). Its private key is in %s: keep that out of Git.", app.Slug, app.ID,
			app.Credentials)),
		fmt.Sprintf(`1. Install it on your repository: %s
2. draingate serve %s
3. Open a pull request. GitHub offers the App as a check's source only once it has posted one.
4. Require the check "draingate", from this App, in the default branch's rules.
5. If a workflow deploys, enable the App under Settings > Environments > Deployment protection rules.
6. draingate doctor %[2]s`, report.Printable(app.InstallURL), flags))
}

// browse may fail unseen, since the address is printed too.
func browse(address string) {
	opener := cmp.Or(os.Getenv("BROWSER"), map[string]string{"darwin": "open", "windows": "explorer"}[runtime.GOOS], "xdg-open")
	go func() { _ = exec.Command(opener, address).Run() }()
}
