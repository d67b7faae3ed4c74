package keyring

import (
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

func TestCallersAreOutdatedOnlyWhileAConfiguredKeyHasAnotherGeneration(t *testing.T) {
	ring := New()
	file := config.Config{Tenants: []config.Tenant{{Name: "a", Keys: []config.Key{{Name: "ci", SHA256: Hash{1}}}}}}
	compile := func() *Callers { return ring.Callers().Under(&file, new(file), nil, nil) }
	add := func(records ...*Record) int64 {
		change := ring.Stamp(records)
		ring.Add(records)
		return change
	}

	first := compile()
	add(NewRevocation("a", "other", Hash{2}), NewRevocation("gone", "ci", Hash{3}))
	check.Equal(t, "after other names ended", first.Outdated(), false)
	change := add(NewRevocation("a", "ci", Hash{4}))
	check.Equal(t, "after its name ended", first.Outdated(), true)

	second := compile()
	check.Equal(t, "when compiled again", second.Outdated(), false)
	add(second.Undo(change)...)
	check.Equal(t, "the first, after an undo", first.Outdated(), false)
	check.Equal(t, "the second, after an undo", second.Outdated(), true)

	third := compile()
	other := New()
	other.Add([]*Record{{Hash: Hash{5}, State: Revoked, Time: 1, Tenant: "a", Name: "ci", EndsCaller: true}})
	ring.Replace(other)
	check.Equal(t, "after a ring with an ending came", third.Outdated(), true)
	fourth := compile()
	ring.Replace(New())
	check.Equal(t, "after a ring without it came", fourth.Outdated(), true)
}
