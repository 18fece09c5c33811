package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// procFields returns the fields of a file under /proc that follow a marker.
func procFields(path, marker string) []string {
	data, err := os.ReadFile(path)
	if err != nil {
		panic(err)
	}
	_, rest, _ := strings.Cut(string(data), marker)
	return strings.Fields(rest)
}

func sumOf(fields []string, indexes ...int) (sum float64) {
	for _, i := range indexes {
		n, _ := strconv.ParseFloat(fields[i], 64)
		sum += n
	}
	return sum
}

func residentMiB(pid int) float64 {
	return sumOf(procFields(fmt.Sprintf("/proc/%d/status", pid), "VmRSS:"), 0) / 1024
}

func freeBytes(dir string) int64 {
	var st syscall.Statfs_t
	if err := syscall.Statfs(dir, &st); err != nil {
		panic(err)
	}
	return int64(st.Bavail * uint64(st.Bsize))
}

// usage is the time, and the CPU seconds of a server and of the whole machine.
type usage struct{ seconds, server, machine float64 }

// meter returns a function that gives the usage since this call.
func meter(pid int) func() usage {
	const ticksPerSecond = 100
	began := time.Now()
	read := func() usage {
		return usage{
			time.Since(began).Seconds(),
			sumOf(procFields(fmt.Sprintf("/proc/%d/stat", pid), ") "), 11, 12) / ticksPerSecond, // User and system.
			sumOf(procFields("/proc/stat", "cpu "), 0, 1, 2, 5, 6) / ticksPerSecond,             // All but idle, I/O wait and steal.
		}
	}
	start := read()
	return func() usage {
		now := read()
		return usage{now.seconds - start.seconds, now.server - start.server, now.machine - start.machine}
	}
}
