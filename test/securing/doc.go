// Package securing runs the commands of docs/securing.md, as they stand there.
package securing
