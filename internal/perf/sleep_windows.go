package perf

import "time"

func sleepFinely(duration time.Duration) { time.Sleep(duration) }
