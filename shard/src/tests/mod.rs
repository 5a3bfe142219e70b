mod commands;
mod fixtures;
mod recorder;
mod replay;
mod replica;
