/* The MPI's own compiler links the program, so it starts in C. */
int tenon_command(int count, char **arguments);

int main(int count, char **arguments) { return tenon_command(count, arguments); }
