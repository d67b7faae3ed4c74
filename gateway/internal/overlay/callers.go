package overlay

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// A tenant's callers are its keys and its users. A revocation is of the credential and not of its name
// or place. So it outlasts any edit of the file, and a fresh credential under the same name works.

func callerPath(tenant, list, name string) string {
	return strings.Join([]string{tenantsSection, tenant, list, name}, ".")
}

// itemsOf returns the items of one of a tenant's lists. The tenant may be nil.
func itemsOf(tenant *tree.Node, list string) []*tree.Node {
	if tenant == nil || tenant.Child(list) == nil || tenant.Child(list).Kind != tree.List {
		return nil
	}
	return tenant.Child(list).Children
}

// callersOf returns a tenant's keys and users. The tenant may be nil.
func callersOf(tenant *tree.Node) []*tree.Node {
	return slices.Concat(itemsOf(tenant, "keys"), itemsOf(tenant, "users"))
}

// withItems returns a copy of a tenant in which a list has the given items.
func withItems(tenant *tree.Node, list string, items []*tree.Node) *tree.Node {
	if len(items) == 0 && len(itemsOf(tenant, list)) == 0 {
		return tenant
	}
	changed := *orNoItems(tenant.Child(list), list)
	changed.Children = items
	return tenant.With(list, &changed)
}

// learn notes the hashes of a tenant's callers, and writes out each key's name so that a patch can refer to it.
func (b *base) learn(tenant *tree.Node, t config.Tenant) *tree.Node {
	if users := itemsOf(tenant, "users"); len(users) == len(t.Users) {
		for i, user := range t.Users {
			b.hashes[spelling(users[i])] = keyring.UserHash(user.Name, user.PasswordHash)
		}
	}
	keys := slices.Clone(itemsOf(tenant, "keys"))
	if len(keys) != len(t.Keys) {
		return tenant
	}
	for i, key := range t.Keys {
		keys[i] = keys[i].With("name", tree.Text(config.Literal(key.Name)))
		b.hashes[spelling(keys[i])] = key.SHA256
	}
	return withItems(tenant, "keys", keys)
}

func spelling(caller *tree.Node) string {
	parts := []string{caller.TextOf("name"), caller.TextOf("key"), caller.TextOf("sha256"), caller.TextOf("password_hash")}
	return strings.Join(parts, "\x00")
}

// hashOf returns the hash of a key or user, in the file or in an update.
func (b *base) hashOf(caller *tree.Node) keyring.Hash {
	if known, ok := b.hashes[spelling(caller)]; ok {
		return known
	}
	if plain := caller.Child("key"); plain != nil {
		return sha256.Sum256([]byte(plain.Text))
	}
	if sum, err := config.ParseKeyHash(caller.TextOf("sha256")); err == nil {
		return sum
	}
	return keyring.UserHash(caller.TextOf("name"), caller.TextOf("password_hash"))
}

// withoutRevoked returns a tenant without its revoked callers, and the paths where those were.
func (b *base) withoutRevoked(tenant *tree.Node) (_ *tree.Node, gone []string) {
	for _, list := range []string{"keys", "users"} {
		var kept []*tree.Node
		for _, caller := range itemsOf(tenant, list) {
			if b.keys.Refuses(b.hashOf(caller)) {
				gone = append(gone, callerPath(tenant.Key, list, caller.TextOf("name")))
			} else {
				kept = append(kept, caller)
			}
		}
		tenant = withItems(tenant, list, kept)
	}
	return tenant, gone
}
