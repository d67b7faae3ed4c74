package keyring

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// An operator sees the stored keys among a tenant's own, and can change them all by giving the tenant a new value.

// Tenant is what a tenant's stored keys must fit. Unlike a served one, it keeps its callers while it is closed.
type Tenant struct {
	Name   string
	InFile bool
	// Taken has the names of the keys and users that the configuration gives it.
	Taken map[string]bool
}

func (t Tenant) fits(key *Record) bool { return key.TenantInFile == t.InFile && !t.Taken[key.Name] }

// Stored returns, by name, the stored keys that fit a tenant.
func (c *Callers) Stored(t Tenant) []*Record {
	keys := slices.DeleteFunc(c.active(t.Name), func(key *Record) bool { return !t.fits(key) })
	slices.SortFunc(keys, func(a, b *Record) int { return cmp.Compare(a.Name, b.Name) })
	return keys
}

// Node returns an Active record as the file would have it.
func (r *Record) Node() *tree.Node {
	text, _ := json.Marshal(r) // all of it has been read from JSON
	stored, _ := tree.ParseJSON(text)
	n := new(tree.Node).With("name", stored.Child("name")).With("sha256", stored.Child("hash"))
	for _, key := range []string{"allow", "deny", "read_only", "agent", "groups", "personal", "owner", "expires"} {
		n = n.With(key, stored.Child(key))
	}
	return n.WithoutLines()
}

// Replace returns the change after which a tenant's stored keys are the kept and the given ones, and their hashes.
// Any other is revoked, unless it is among the configured hashes.
func (c *Callers) Replace(
	t Tenant, kept []*Record, given []*tree.Node, configured map[Hash]bool,
) (Change, map[Hash]bool, error) {
	change := Change{Tenant: t.Name}
	keys := slices.Clone(kept)
	for _, n := range given {
		key, err := c.store(&change, t, n)
		if err != nil {
			return Change{}, nil, err
		}
		keys = append(keys, key)
	}
	names, hashes := map[string]bool{}, map[Hash]bool{}
	for _, key := range keys {
		if t.Taken[key.Name] || names[key.Name] {
			return Change{}, nil, errNameTaken(t.Name, key.Name)
		}
		if hashes[key.Hash] {
			return Change{}, nil, errSameKey(key.Name)
		}
		names[key.Name], hashes[key.Hash] = true, true
	}
	for _, key := range c.active(t.Name) {
		if !hashes[key.Hash] && !configured[key.Hash] {
			change.Records = append(change.Records, key.end(Revoked))
		}
	}
	return change, hashes, nil
}

// store returns the record of a key, and adds it to a change if the key is new or differs from the stored one.
func (c *Callers) store(change *Change, t Tenant, n *tree.Node) (*Record, error) {
	// One that is written back as it was shown is not checked again, since its agent may be gone.
	for _, key := range c.ring.named(t.Name, n.TextOf("name")) {
		if key.TenantInFile == t.InFile && key.Node().Digest() == n.Digest() {
			return key, nil
		}
	}
	key, warnings, err := c.decode(t.Name, t.InFile, n)
	if err != nil {
		return nil, err
	}
	if known := c.ring.Current(key.Hash); known.isActive() && known.TenantInFile == t.InFile {
		if known.Node().Digest() == key.Node().Digest() {
			return known, nil
		}
		key.MadeBy = known.MadeBy
	}
	change.Records = append(change.Records, key)
	change.Warnings = append(change.Warnings, warnings...)
	return key, nil
}

// RemoveAll returns the records of a change that also removes each stored key which a tenant would still have.
func (c *Callers) RemoveAll(tenant string, records []*Record) []*Record {
	left := c.With(records).active(tenant)
	records = slices.DeleteFunc(records, (*Record).isActive)
	for _, key := range left {
		records = append(records, key.end(Removed))
	}
	return records
}

// Commit returns the records that pass the stored keys of a tenant that an update made to the file's of that name.
func (c *Callers) Commit(tenant string) (records []*Record) {
	for _, key := range c.active(tenant) {
		if !key.TenantInFile {
			passed := key.Committed()
			passed.Undoes = 0
			records = append(records, passed)
		}
	}
	return records
}

// Overtaken returns the records that remove the stored keys which no longer fit a tenant. It also returns those keys,
// but for one that has been copied into the file: that goes on working with all that it has.
func (c *Callers) Overtaken(t Tenant) (removals, lost []*Record) {
	for _, key := range slices.DeleteFunc(c.active(t.Name), t.fits) {
		removal := key.end(Removed)
		removal.EndsCaller = c.keyTenants[key.Hash] != t.Name
		removals = append(removals, removal)
		if removal.EndsCaller {
			lost = append(lost, key)
		}
	}
	return removals, lost
}
