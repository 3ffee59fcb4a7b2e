/* What goes wrong around world.victim, short of a crash. Each seed enables some of the kinds. */
#pragma once

void faults_begin(void);
/* Between two actions of the clients. */
void faults_while_up(void);
/* Between a stop and the next start. */
void faults_while_down(void);
/* Ends stalls and planned failures. A full disk stays full. */
void faults_calm(void);
/* Ends all, and frees the disk. */
void faults_heal(void);
