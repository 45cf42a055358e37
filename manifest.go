// Package draingate holds the GitHub App's manifest, which go:embed can reach only from here.
package draingate

import (
	_ "embed"

	"sigs.k8s.io/yaml"
)

//go:embed app.yml
var manifest []byte

// Manifest is a GitHub App's registration, with the keys of GitHub's manifest flow.
type Manifest struct {
	Name        string            `json:"name"`
	URL         string            `json:"url"`
	Description string            `json:"description"`
	Public      bool              `json:"public"`
	Permissions map[string]string `json:"default_permissions"`
	Events      []string          `json:"default_events,omitempty"`
	Hook        *Hook             `json:"hook_attributes,omitempty"`
	RedirectURL string            `json:"redirect_url,omitempty"`
}

// Hook is where an App's webhooks go.
type Hook struct {
	URL    string `json:"url"`
	Active bool   `json:"active"`
}

// AppManifest is app.yml.
func AppManifest() Manifest {
	var m Manifest
	if err := yaml.UnmarshalStrict(manifest, &m); err != nil {
		panic("app.yml: " + err.Error())
	}
	return m
}
