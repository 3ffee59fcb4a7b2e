/* Tells systemd how the broker is doing. Under no service manager it does nothing. Thread: the main
 * one. */
#pragma once

void rj_manager_note_recovering(void);
/* `status` is one line for `systemctl status`. It also ends a reload. */
void rj_manager_note_ready(const char *status);
void rj_manager_note_reloading(void);
void rj_manager_note_stopping(void);

/* How often rj_manager_note_alive is due, or -1 without a watchdog. */
int rj_manager_alive_every_ms(void);
void rj_manager_note_alive(void);
