package budget

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/mcpgateway/mcp-gateway/internal/disk"
)

// An answer on a shared stream is in memory before its caller is known. If that caller has no room, the answer waits
// on disk, as one on a stream of its own would wait in the socket. So the stream goes on, and nothing is lost.

// maxSpilled bounds the answers on disk together. They also leave half of the disk's free space.
const maxSpilled = 2 << 30

var errDiskShareFull = errors.New("its caller's share of the disk is full")

// spill is an answer in a file that has no name, under a key that is only in memory.
type spill struct {
	io.Reader
	claim *Claim
	file  *os.File
	size  int
}

// Spill puts the answer of the claim's call on disk, until the reader is closed or the claim released.
func (c *Claim) Spill(answer []byte) (io.ReadCloser, error) {
	file, free, err := c.budget.createSpillFile()
	if err != nil {
		return nil, err
	}
	s := &spill{claim: c, file: file, size: len(answer)}
	if !c.addSpill(s, free) {
		return nil, errors.Join(errDiskShareFull, file.Close())
	}
	if err := s.write(answer); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// createSpillFile also returns the free bytes of the file's disk.
func (b *Budget) createSpillFile() (_ *os.File, free int, _ error) {
	dir, err := b.spillDir()
	if err != nil {
		return nil, 0, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, 0, err
	}
	room, known := disk.FreeSpace(dir)
	if !known {
		return nil, 0, errors.New("the disk's free space is not known")
	}
	file, err := os.CreateTemp(dir, "answer-")
	if err != nil {
		return nil, 0, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, int(room), nil
}

// addSpill counts an answer on disk, if that leaves free the mean of what its tenant and its caller then have there.
// The lock is not held.
func (c *Claim) addSpill(s *spill, diskFree int) bool {
	if !c.lock() {
		return false
	}
	defer c.unlock()
	b := c.budget
	room := min(maxSpilled, (diskFree+b.spilled)/2) - b.spilled - s.size
	if c.spill != nil || 2*room < c.tenant.hasSpilled()+c.caller.hasSpilled()+2*s.size {
		return false
	}
	c.spill = s
	c.countSpilled(s.size)
	return true
}

func (c *Claim) countSpilled(n int) {
	c.budget.spilled += n
	for _, a := range [...]*account{c.tenant, c.caller} {
		if a != nil {
			a.spilled += n
		}
	}
}

func (s *spill) write(answer []byte) error {
	key, counter := make([]byte, 32), make([]byte, aes.BlockSize)
	rand.Read(key)
	block, err := aes.NewCipher(key)
	if err != nil {
		return err
	}
	sealed := cipher.StreamWriter{S: cipher.NewCTR(block, counter), W: s.file}
	for chunk := range slices.Chunk(answer, Small) { // the writer copies all that it is given
		if _, err := sealed.Write(chunk); err != nil {
			return err
		}
	}
	s.Reader = cipher.StreamReader{S: cipher.NewCTR(block, counter), R: io.NewSectionReader(s.file, 0, int64(s.size))}
	return nil
}

func (s *spill) Close() error {
	if c := s.claim; c.lock() {
		defer c.unlock()
		if c.spill == s {
			c.endSpill()
		}
	}
	return nil
}

func (c *Claim) endSpill() {
	if s := c.spill; s != nil {
		c.spill = nil
		c.countSpilled(-s.size)
		go s.file.Close() // freeing a large file is too slow for the lock
	}
}
