package overlay

import (
	"slices"

	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// An operator commits an export to the file. The file then overtakes the updates, which is no conflict.
// This file tells such an edit from one that only happens to touch the same place.

// maxEarlier bounds the earlier values of a tenant by which its export is known.
const maxEarlier = 100

// isMetBy reports whether n, the file's value at path, is what p asks for.
func (p *Patch) isMetBy(n *tree.Node, path []string) bool {
	if p.Members == nil {
		return standsFor(n, p.apply(n, ""), path)
	}
	// Taking its last member out of a mapping leaves nothing, or an empty key.
	n = p.shaped(n, path)
	parts := partsOf(n)
	if parts == nil && n != nil && n.Kind != tree.Null {
		return false
	}
	for id, member := range p.Members {
		if !member.isMetBy(parts[id], p.pathTo(path, id)) {
			return false
		}
	}
	return true
}

// standsFor reports whether the file has a value, but perhaps for variables in place of its secrets.
func standsFor(inFile, value *tree.Node, path []string) bool {
	if inFile == nil || value == nil {
		return inFile == value
	}
	if inFile.Kind != value.Kind || len(inFile.Children) != len(value.Children) {
		return false
	}
	for i, member := range value.Children {
		other := inFile.Children[i]
		if value.Kind == tree.Mapping {
			other = inFile.Child(member.Key)
		}
		if !standsFor(other, member, below(path, value, member)) {
			return false
		}
	}
	return inFile.Text == value.Text || hasVariable(inFile.Text) && maskText(value.Text, path) != value.Text
}

// addsTenant reports whether u was made for a file that lacked its tenant.
func (u Update) addsTenant() bool {
	return u.Section == tenantsSection && u.Patch != nil && u.Patch.Set != "" && u.Patch.Was == ""
}

// exportDigest is the same for a tenant and for its export.
func exportDigest(tenant *tree.Node) string {
	users := slices.Clone(itemsOf(tenant, "users"))
	for i, user := range users {
		users[i] = user.With("password_hash", nil)
	}
	if len(itemsOf(tenant, "keys")) == 0 {
		tenant = tenant.With("keys", nil)
	}
	return withItems(tenant, "users", users).Digest()
}

// exportDigests returns the digest of each value that the tenant which u adds has had.
func (u Update) exportDigests() []string {
	return append(slices.Clip(u.Earlier), exportDigest(u.Patch.apply(nil, u.Name)))
}

// succeeding returns u with what the present update of its tenant knows. A tenant may change again while its
// export waits to be merged.
func (b *base) succeeding(u Update) Update {
	old := u.in(b.updates)
	if !u.addsTenant() || !old.addsTenant() || b.updated(u.Place) == nil {
		return u
	}
	own := exportDigest(u.Patch.apply(nil, u.Name))
	others := slices.DeleteFunc(old.exportDigests(), func(digest string) bool { return digest == own })
	u.Earlier, u.Committed = last(others, maxEarlier), old.Committed
	return u
}

// commits reports whether this file is the first to have the tenant that u adds. Any other tenant of that name
// is a stranger, whose access the stored keys must not gain.
func (b *base) commits(u Update) bool {
	if !u.addsTenant() || !u.Patch.Ended.IsZero() {
		return false
	}
	n := b.entry(u.Place)
	return n != nil && slices.Contains(u.exportDigests(), exportDigest(n))
}

// committedTenants returns the tenants that an update has added, and that this file or a later one has taken over.
func (l *Layers) committedTenants() map[string]bool {
	if !slices.ContainsFunc(l.set.Updates, Update.addsTenant) {
		return nil
	}
	b := l.base()
	committed := map[string]bool{}
	for _, u := range b.updates {
		if u.Committed || b.commits(u) {
			committed[u.Name] = true
		}
	}
	return committed
}

// commitKeys returns set with the stored keys of each committed tenant passed to the file's.
// It also returns the callers as they then are.
func (o *Overlay) commitKeys(b *base, set *updateSet) (*updateSet, *keyring.Callers) {
	var records []*keyring.Record
	for _, u := range set.Updates {
		if u.Committed && b.entry(u.Place) != nil {
			records = append(records, b.keys.Commit(u.Name)...)
		}
	}
	if len(records) == 0 {
		return set, b.keys
	}
	o.ring.Stamp(records)
	return set.withRecords(records), b.keys.With(records)
}
