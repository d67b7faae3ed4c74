package overlay

import (
	"slices"
	"testing"
)

func TestClosedDenyListDeniesEveryTool(t *testing.T) {
	file := mustParse(t, "g.yaml", "deny: [a]")
	u, err := propose(file, Place{Section: denySection}, []byte(`["a","b"]`))
	if err != nil {
		t.Fatal(err)
	}
	cfg, _, err := baseOf(file, []Update{u.placeholder()}).decode()
	if err != nil || !slices.Contains(cfg.Deny, "*") {
		t.Errorf("got %v, %v", cfg, err)
	}
}
