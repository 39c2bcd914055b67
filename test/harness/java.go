package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Jars returns the class path of what scripts/jars/NAME.xml lists. It fetches the jars
// if they are missing, and installs a JDK if there is none.
func Jars(ctx context.Context, name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	var stderr strings.Builder
	fetch := exec.CommandContext(ctx, filepath.Join(root, "scripts", "jars.sh"), name)
	fetch.Stderr = &stderr
	dir, err := fetch.Output()
	if err != nil {
		return "", fmt.Errorf("scripts/jars.sh %s: %w\n%s", name, err, &stderr)
	}
	return filepath.Join(strings.TrimSpace(string(dir)), "*"), nil
}

// JDKProgram returns the command for java or javac. As Kafka's own scripts do, it
// prefers the one at JAVA_HOME.
func JDKProgram(name string) string {
	if home := os.Getenv("JAVA_HOME"); home != "" {
		return filepath.Join(home, "bin", name)
	}
	return name
}
