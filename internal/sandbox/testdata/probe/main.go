// Command probe tells a test what a container can see and do. With a question and its argument it answers
// that and exits, with 1 if the answer is an error. With none it answers over HTTP.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"
)

var questions = map[string]func(arg string) (any, error){
	"id": func(string) (any, error) {
		groups, err := os.Getgroups()
		return fmt.Sprintf("uid %d, pid %d, gid %d, groups %v", os.Getuid(), os.Getpid(), os.Getgid(), groups), err
	},
	"env": func(name string) (any, error) { return name + "=" + os.Getenv(name), nil },
	"write": func(arg string) (any, error) {
		path, text, _ := strings.Cut(arg, " ")
		return "written", os.WriteFile(path, []byte(text), 0o644)
	},
	"read": func(path string) (any, error) {
		data, err := os.ReadFile(path)
		return string(data), err
	},
	"mode": func(path string) (any, error) {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		return info.Mode(), nil
	},
	"dial": func(address string) (any, error) {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return nil, err
		}
		return "connected", conn.Close()
	},
	"get": func(url string) (any, error) {
		response, err := http.Get(url)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		data, err := io.ReadAll(response.Body)
		return string(data), err
	},
	"host": func(name string) (any, error) { return net.LookupHost(name) },
	"srv": func(name string) (any, error) {
		_, records, err := net.LookupSRV("", "", name)
		if err != nil {
			return nil, err
		}
		return fmt.Sprint(records[0].Target, ":", records[0].Port), nil
	},
	"terminal": func(string) (any, error) {
		_, terminal, err := pty.Open()
		if err != nil {
			return nil, err
		}
		return terminal.Name(), nil
	},
	// drop does what a database's entry point does.
	"drop": func(dir string) (any, error) {
		err := errors.Join(os.Chown(dir, 999, 999), syscall.Setgid(999), syscall.Setuid(999), os.WriteFile(dir+"/file", nil, 0o600))
		return fmt.Sprint("now ", os.Getuid()), err
	},
	"mount": func(dir string) (any, error) { return "unmounted", syscall.Unmount(dir, 0) },
	"await": func(string) (any, error) {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGTERM, syscall.SIGUSR1)
		fmt.Println("waiting")
		return <-signals, nil
	},
	"late": func(string) (any, error) {
		time.Sleep(500 * time.Millisecond)
		return nil, http.ListenAndServe(":80", nil)
	},
	"exit": func(arg string) (any, error) {
		code, _ := strconv.Atoi(arg)
		fmt.Println("exiting with", code)
		os.Exit(code)
		return nil, nil
	},
}

func addFaultyPages() {
	// It passes every other time.
	flaps := 0
	http.HandleFunc("/flap", func(w http.ResponseWriter, _ *http.Request) {
		if flaps++; flaps%2 == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	http.HandleFunc("/broken", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	http.Handle("/moved", http.RedirectHandler("/broken", http.StatusFound))
}

func main() {
	addFaultyPages()
	if len(os.Args) > 1 {
		value, err := questions[os.Args[1]](strings.Join(os.Args[2:], " "))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(value)
		return
	}
	for name, answer := range questions {
		http.HandleFunc("/"+name, func(w http.ResponseWriter, r *http.Request) {
			value, err := answer(r.FormValue("arg"))
			if err != nil {
				value = err
			}
			fmt.Fprint(w, value)
		})
	}
	fmt.Println("listening")
	log.Fatal(http.ListenAndServe(":80", nil))
}
