// SPDX-License-Identifier: MIT
/*
 * Finds the pages of a process's shared mappings that hold a mark of `kernel_calls mark`, and
 * prints for each the mark's CPU, the page's NUMA node and the file. usage: kernel_nodes PID
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096
#define BATCH 1024
#define MARK "on-cpu-"

static void show_pages(pid_t pid, int memory, unsigned long start, size_t count, const char *file)
{
	unsigned long addresses[BATCH];
	int nodes[BATCH];

	for (size_t i = 0; i < count; i++)
		addresses[i] = start + i * PAGE;
	/* Given no nodes to move to, it tells where pages are. Absent ones must stay absent. */
	if (syscall(SYS_move_pages, pid, count, addresses, NULL, nodes, 0))
		exit(1);
	for (size_t i = 0; i < count; i++) {
		char text[256] = {};
		const char *mark;

		if (nodes[i] < 0 || pread(memory, text, sizeof(text), addresses[i]) < 0)
			continue;
		mark = memmem(text, sizeof(text) / 2, MARK, strlen(MARK));
		if (mark)
			printf("%d %d %s\n", atoi(mark + strlen(MARK)), nodes[i], file);
	}
}

int main(int count, char **arguments)
{
	char line[1024], rights[5], file[1024];
	pid_t pid = atoi(arguments[1]);
	unsigned long start, end;
	int memory;
	FILE *maps;

	snprintf(line, sizeof(line), "/proc/%d/mem", pid);
	memory = open(line, O_RDONLY);
	snprintf(line, sizeof(line), "/proc/%d/maps", pid);
	maps = fopen(line, "r");
	if (memory < 0 || !maps)
		return 1;
	while (fgets(line, sizeof(line), maps))
		if (sscanf(line, "%lx-%lx %4s %*s %*s %*s %s", &start, &end, rights, file) == 4 &&
		    rights[3] == 's')
			for (; start < end; start += BATCH * PAGE)
				show_pages(pid, memory, start, MIN((end - start) / PAGE, BATCH),
					   file);
	return 0;
}
