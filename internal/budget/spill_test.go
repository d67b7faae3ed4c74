package budget

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

func budgetThatSpillsTo(dir string) *Budget {
	b := newBudget(mib)
	b.spillDir = func() (string, error) { return dir, nil }
	return b
}

func TestSpilledAnswerIsSealedAndComesBackWhole(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	b, text := budgetThatSpillsTo(dir), bytes.Repeat([]byte("confidential "), 20_000)
	c := b.call("t", "ann", "s")
	spilled, err := c.Spill(text)
	check.OK(t, err)
	names, err := os.ReadDir(dir)
	check.OK(t, err)
	check.Equal(t, "files with a name", len(names), 0)
	onDisk := make([]byte, len(text))
	_, err = c.spill.file.ReadAt(onDisk, 0)
	check.OK(t, err)
	check.Equal(t, "the disk has the text", bytes.Contains(onDisk, []byte("confidential")), false)

	back, err := io.ReadAll(spilled)
	check.OK(t, err)
	check.Equal(t, "it is the same", bytes.Equal(back, text), true)
	check.OK(t, spilled.Close())
	check.Equal(t, "on disk once closed", b.spilled, 0)
	c.Release()
	checkEmpty(t, b)
}

func TestAnswerThatNobodyReadsBackEndsWithItsCall(t *testing.T) {
	b := budgetThatSpillsTo(t.TempDir())
	c := b.call("t", "ann", "s")
	spilled, err := c.Spill(make([]byte, mib))
	check.OK(t, err)
	c.Release()
	checkEmpty(t, b)
	check.OK(t, spilled.Close())
	checkEmpty(t, b)
}

func TestOneCallerGetsHalfOfTheRoomOnDisk(t *testing.T) {
	for diskFree, want := range map[int]int{100 << 30: 1024, 400 * mib: 100, 0: 0} {
		b := newBudget(100 * mib)
		spillAll := func(caller string) (answers int) {
			for b.call("t", caller, "s").addSpill(&spill{size: mib}, diskFree-b.spilled) {
				answers++
			}
			return answers
		}
		check.Equal(t, "MiB of the first caller", spillAll("ann"), want)
		check.Equal(t, "MiB of the second", spillAll("bob"), want/4)
		for n := range 100 {
			spillAll(fmt.Sprint(n))
		}
		check.Equal(t, "the tenant leaves a third", 3*b.spilled <= 4*want*mib, true)
	}
}

func TestSpillSaysWhyItFails(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	check.OK(t, os.WriteFile(file, nil, 0o600))
	_, err := budgetThatSpillsTo(file).call("t", "ann", "s").Spill(make([]byte, mib))
	_, namesThePath := errors.AsType[*os.PathError](err)
	check.Equal(t, "the error names the path", namesThePath, true)
}
