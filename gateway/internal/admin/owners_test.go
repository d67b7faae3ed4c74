package admin_test

import (
	"strings"
	"testing"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
)

func TestSearchForAPersonFindsWhatWasDoneToTheirKeys(t *testing.T) {
	t.Parallel()
	_, g := kit.Front(t, kit.Mock{}, `
labels: {private: [up__echo]}
tenants:
  a:
    allow: ["*"]
    keys: [{name: desk, key: `+kit.Ann+`, owner: Pat@example.com}, {name: shared, key: `+kit.Amy+`}]
  b: {allow: ["*"], keys: [{name: desk, key: `+kit.Bob+`, owner: sam@example.com}]}`+kit.WithAdmin)
	do := apiFace(t, g)
	kit.Works(t, g.Connect(kit.As{Key: kit.Ann}))
	known := map[string]int{"pat": 1}
	// gains checks the lines that a person has gained since it last looked, the newest first.
	gains := func(person, want string) {
		t.Helper()
		actions := do.must(t, "audit_recent", `{"person":"%s@example.com"}`, person).Get("lines").Pluck("action")
		kit.Equal(t, person, strings.Join(actions[:len(actions)-known[person]], " "), want)
		known[person] = len(actions)
	}
	update := func(from, to string) { do.must(t, "config_update", "%s", edited(t, do, "tenants", "a", from, to)) }

	do.must(t, "labels_clear", `{"tenant":"a","caller":"desk"}`)
	do.must(t, "keys_create", `{"tenant":"a","name":"laptop","owner":"pat@example.com"}`)
	do.must(t, "keys_rotate", `{"tenant":"a","name":"laptop"}`)
	do.must(t, "keys_revoke", `{"tenant":"a","name":"laptop"}`)
	do.must(t, "config_undo", `{}`)
	gains("pat", "key.added key.revoked key.rotated key.created labels.cleared")

	do.must(t, "keys_revoke", `{"tenant":"a","name":"shared"}`)
	update(`"allow":["*"]`, `"allow":["up__*"]`)
	gains("pat", "")
	update(`"name":"laptop"`, `"name":"laptop","read_only":true`)
	update(`"name":"desk"`, `"name":"desk","read_only":true`)
	gains("pat", "key.changed key.changed")
	update(`"Pat@example.com"`, `"sam@example.com"`)
	gains("pat", "key.removed")
	gains("sam", "key.added")

	do.must(t, "config_update", `{"section":"tenants","name":"b","remove":true}`)
	do.must(t, "keys_revoke", `{"tenant":"b","name":"desk"}`)
	gains("sam", "key.revoked key.removed")
	do.must(t, "people_block", `{"person":"pat@example.com"}`)
	gains("pat", "key.revoked person.blocked")
}

func TestSearchForAPersonFindsTheSuspensionOfTheirKey(t *testing.T) {
	t.Parallel()
	g := startDelegated(t)
	unverified := kit.TokenOf(t, "sue", map[string]any{"org": "a", "email": "pat@example.com", "email_verified": false})
	kit.Equal(t, "their token", kit.StatusWithToken(t, g.URL, unverified), 200)
	do := apiFace(t, g)
	do.must(t, "keys_create", `{"tenant":"a","name":"laptop","owner":"pat@example.com"}`)
	do.must(t, "people_block", `{"person":"id-sue"}`)
	do.must(t, "people_unblock", `{"person":"id-sue"}`)
	lines := do.must(t, "audit_recent", `{"person":"pat@example.com","caller":"laptop"}`).Get("lines")
	kit.Equal(t, "actions", lines.Pluck("action"), "[key.resumed key.suspended]")
}
