package main

import "golang.org/x/sys/windows"

var closedPipeErrors = []error{windows.ERROR_BROKEN_PIPE, windows.ERROR_NO_DATA}
