package main

import (
	"os"
	"os/exec"
	"os/user" // with cgo, which makes the program a dynamic one
)

func main() {
	caught := make(chan bool)
	go func() {
		defer func() { caught <- recover() != nil }()
		var nothing *int
		*nothing = 1
	}()
	child, _ := exec.Command("echo", "child").Output()
	root, _ := user.LookupId("0")
	println(<-caught, string(child), root.Username)
	os.Exit(3)
}
