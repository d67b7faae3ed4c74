package overlay

import (
	"fmt"
	"slices"

	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
)

// An operator can change some of a running configuration without editing its
// file. Each change is kept as its difference from the file, so that the file's
// later edits still apply. Where both change one value, the file wins.

const (
	serversSection = "mcpServers"
	tenantsSection = "tenants"
	agentsSection  = "agents"
	denySection    = "deny"
	labelsSection  = "labels"
)

// Place is a section of the configuration, or one named entry of it.
type Place struct {
	Section string `json:"section" jsonschema:"A top-level key, such as mcpServers or tenants"`
	Name    string `json:"name,omitempty" jsonschema:"An entry of mcpServers, tenants or agents"`
}

func (at Place) String() string {
	if at.Name == "" {
		return at.Section
	}
	return fmt.Sprintf("%s %q", at.Section, at.Name)
}

func (at Place) path() []string {
	if at.Name == "" {
		return []string{at.Section}
	}
	return []string{at.Section, at.Name}
}

// covers reports whether other is at, or one of its entries.
func (at Place) covers(other Place) bool { return at == other || at == Place{Section: other.Section} }

// in returns the update of the place among updates, or an empty one.
func (at Place) in(updates []Update) Update {
	if i := slices.IndexFunc(updates, at.has); i >= 0 {
		return updates[i]
	}
	return Update{Place: at}
}

func (at Place) has(u Update) bool { return u.Place == at }

// Update is how one place differs from the file.
type Update struct {
	Place
	// Patch is nil when there is no difference.
	Patch *Patch `json:"patch,omitempty"`
	// EndedKeys are the paths where an edit of the file has ended stored keys of this tenant.
	// They are kept only to tell the operator.
	EndedKeys []string `json:"ended_keys,omitempty"`
	// Committed reports that a file has taken over the tenant that it adds, with the stored keys.
	Committed bool `json:"committed,omitzero"`
	// Revoked is read from format 1, and at once moved to the keys.
	Revoked []keyring.Hash `json:"revoked,omitempty"`

	// closed marks a placeholder, and denies are the patterns that nobody may use while it runs.
	closed bool
	denies []string
}

func (u Update) isEmpty() bool { return u.Patch == nil && len(u.EndedKeys) == 0 }

// placeholder returns what runs instead of an update that no longer fits the file. The
// file's own entry will not do, since the update may have taken something from it.
func (u Update) placeholder() Update {
	u.closed = true
	switch {
	case u.Section == tenantsSection:
		u.Patch = &Patch{Set: `{"allow":[]}`}
	case u.Section == labelsSection:
		// A call of these would get no label, and so slip past the rules that read it.
		u.Patch, u.denies = nil, u.Patch.marks()
	case u.Name != "":
		u.Patch = &Patch{Remove: true}
	case u.Section == denySection:
		u.Patch, u.denies = nil, []string{"*"}
	default:
		u.Patch = nil
	}
	return u
}
