package disk

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"syscall"
	"testing"
)

func TestRAMAgreesWithASlice(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	ram := NewRAM(1 << 20)
	f, _ := ram.Open("f", true)
	var model []byte
	for step := range 1000 {
		change := edit{position: rng.Int64N(3 * ramPageBytes)}
		if rng.IntN(4) == 0 {
			change.position -= change.position % ramPageBytes
		}
		var err error
		if rng.IntN(3) == 0 {
			err = f.Truncate(change.position)
		} else {
			// Half of the writes are of zeros, which need not be stored.
			change.data = bytes.Repeat([]byte{byte(step * rng.IntN(2))}, 1+rng.IntN(1<<rng.IntN(18)))
			_, err = f.WriteAt(change.data, change.position)
		}
		model = change.apply(model)
		got := make([]byte, len(model)+1)
		n, readErr := f.ReadAt(got, 0)
		total, free, _ := ram.Space()
		if err != nil || !errors.Is(readErr, io.EOF) || !bytes.Equal(got[:n], model) || total-free != int64(n) {
			t.Fatalf("step %d: %v, %v; read %d of %d bytes, with %d in use", step, err, readErr, n, len(model), total-free)
		}
	}
}

func TestRAMFreesAFileWithItsLastNameAndHandle(t *testing.T) {
	ram := NewRAM(10)
	first, _ := ram.Open("first", true)
	second, _ := ram.Open("second", true)
	if err := errors.Join(first.Truncate(10), ram.Link("first", "link"), ram.Rename("second", "first"), ram.Remove("link")); err != nil {
		t.Fatal(err)
	}
	if err := second.Truncate(1); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("while the first file was open, the second grew with %v", err)
	}
	if err := errors.Join(first.Close(), second.Truncate(10)); err != nil {
		t.Fatal(err)
	}
}

func TestKilledRAMTakesNoMoreChanges(t *testing.T) {
	ram := NewRAM(10)
	f, _ := ram.Open("f", true)
	if err := f.Truncate(3); err != nil {
		t.Fatal(err)
	}
	after := ram.Kill()
	_, writeErr := f.WriteAt([]byte("late"), 0)
	for _, err := range []error{writeErr, f.Sync(), f.Truncate(0), ram.Remove("f"), ram.Rename("f", "g")} {
		if !errors.Is(err, syscall.EIO) {
			t.Errorf("a change ended with %v", err)
		}
	}
	if sizes, err := after.List("."); err != nil || len(sizes) != 1 || sizes["f"] != 3 {
		t.Errorf("the next user finds %v, %v", sizes, err)
	}
}
